"""The values of expressions that are fixed at migration time, such as a task id or a Variable's key."""

import ast
from collections.abc import Mapping
from typing import Any

from airflow2kestra.lift.project import Bound, Project
from airflow2kestra.lift.source import Module
from airflow2kestra.lift.units import changed_elsewhere, mutates
from airflow2kestra.model.values import Definition, GraphObject, Opaque

UNKNOWN = Opaque("known only at run time")
_IDS = {"task": "task_id", "dag": "dag_id", "group": "group_id"}


def graph_id(value: Any, attribute: str) -> str | None:
    """`task.task_id`, `dag.dag_id` or `group.group_id`."""
    return value.id if isinstance(value, GraphObject) and _IDS[value.kind] == attribute else None


class Constants:
    """Evaluates expressions of one module. `definition` gives the values that were recorded for its closure."""

    def __init__(self, project: Project, module: Module, definition: Definition | None = None) -> None:
        self.project, self.module, self.definition = project, module, definition
        self._node = module.definition(definition) if definition else None

    def text(self, node: ast.AST | None) -> str | None:
        value = self.value(node)
        return value if isinstance(value, str) else None

    def value(self, node: ast.AST | None, depth: int = 0) -> Any:
        if isinstance(node, ast.Constant):
            return node.value
        if depth > 12:
            return UNKNOWN
        if isinstance(node, ast.Name) and (recorded := self.recorded(node)) is not UNKNOWN:
            return recorded
        if isinstance(node, ast.Name | ast.Attribute):
            return self._named(node, depth + 1)
        if isinstance(node, ast.List | ast.Tuple):
            return [self.value(item, depth + 1) for item in node.elts]
        if isinstance(node, ast.Dict):
            keys = [self.value(key, depth + 1) for key in node.keys]
            known = all(isinstance(key, str | int) for key in keys)
            return (
                dict(zip(keys, (self.value(item, depth + 1) for item in node.values), strict=True))
                if known
                else UNKNOWN
            )
        if isinstance(node, ast.Subscript):
            owner, key = self.value(node.value, depth + 1), self.value(node.slice, depth + 1)
            return owner.get(key, UNKNOWN) if isinstance(owner, dict) and isinstance(key, str | int) else UNKNOWN
        if isinstance(node, ast.FormattedValue):
            value = self.value(node.value, depth + 1)
            return (
                str(value)
                if node.conversion == -1 and not node.format_spec and isinstance(value, str | int)
                else UNKNOWN
            )
        added = isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add)
        if added or isinstance(node, ast.JoinedStr):
            parts = [self.value(part, depth + 1) for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr)]  # type: ignore[arg-type]
            return "".join(parts) if all(isinstance(part, str) for part in parts) else UNKNOWN
        return UNKNOWN

    def recorded(self, node: ast.Name) -> Any:
        """The value that the reader saw for a name from outside the definition, unless the code changes it."""
        owner = self.module.owner.get(node)
        if not self.definition or not self._node or not owner or self.module.contains(self._node, owner.node):
            return UNKNOWN
        if not self.module.contains(self._node, node) or changed_elsewhere(self.module, owner, node.id):
            return UNKNOWN
        values: Mapping[str, Any] = self.definition.globals if owner is self.module.top else self.definition.captured
        return values.get(node.id, UNKNOWN)

    def _named(self, node: ast.Name | ast.Attribute, depth: int) -> Any:
        found = self.project.lookup(self.module, node)
        if not isinstance(found, Bound):
            return self._attribute(node, depth) if isinstance(node, ast.Attribute) else UNKNOWN
        module, binding = found.module, found.bindings[0]
        if len(found.bindings) > 1 or not isinstance(binding, ast.Name):
            return UNKNOWN
        if any(mutates(module, read) for read in module.owner[binding].reads.get(binding.id, ())):
            return UNKNOWN
        inner = self if module is self.module else Constants(self.project, module)
        return inner.value(module.assigned(binding), depth)

    def _attribute(self, node: ast.Attribute, depth: int) -> Any:
        owner = self.project.lookup(self.module, node.value)
        if isinstance(owner, Bound) and isinstance(cls := owner.bindings[0], ast.ClassDef) and not cls.bases:
            bindings = owner.module.inner[cls].bindings.get(node.attr, [])
            value = owner.module.assigned(bindings[0]) if len(bindings) == 1 else None
            return Constants(self.project, owner.module).value(value, depth)
        return graph_id(self.value(node.value, depth), node.attr) or UNKNOWN


def argument(call: ast.Call, position: int | None, *names: str) -> ast.expr | None:
    """An argument of a call, given by position or under one of its names."""
    if position is not None and len(call.args) > position:
        return call.args[position]
    return next((keyword.value for keyword in call.keywords if keyword.arg in names), None)
