"""The kinds of value that inference tells apart, and the results that a function may have."""

import ast
from collections.abc import Iterable
from typing import Any, Literal

from airflow2kestra.lift.scopes import Routine
from airflow2kestra.lift.source import Module
from airflow2kestra.lift.usage import Kind

# Finer than `Kind`: "number" is a float or a bool, "data" is JSON but never None, and "object" is anything but None.
Fine = Kind | Literal["number", "data", "object"]
JSON = ("none", "str", "int", "number", "data", "json")


def public(kind: Fine) -> Kind:
    return "json" if kind == "number" or kind == "data" else "any" if kind == "object" else kind  # noqa: SIM109


def join(kinds: Iterable[Fine]) -> Fine:
    found = set(kinds)
    if len(found) <= 1:
        return found.pop() if found else "none"
    nullable = bool(found & {"none", "json", "any"})
    return ("json" if nullable else "data") if found <= set(JSON) else "any" if nullable else "object"


def kind_of_value(value: Any) -> Fine:
    if isinstance(value, list | dict):
        items = [*value, *value.values()] if isinstance(value, dict) else value
        return "data" if all(kind_of_value(item) in JSON for item in items) else "object"
    kinds: dict[type, Fine] = {type(None): "none", str: "str", int: "int", float: "number", bool: "number"}
    return kinds.get(type(value), "any")


def results(module: Module, node: Routine) -> list[ast.expr | None]:
    """What a function may return, with None for a bare `return` and for running off its end."""
    if isinstance(node, ast.Lambda):
        return [node.body]
    returns = [item for item in module.within(node) if isinstance(item, ast.Return) and module.at[item].node is node]
    return [item.value for item in returns] + ([] if _ends(node.body) else [None])


def _ends(block: list[ast.stmt]) -> bool:
    last = block[-1] if block else None
    if isinstance(last, ast.If):
        return _ends(last.body) and _ends(last.orelse)
    if isinstance(last, ast.Try):
        return (_ends(last.body) or _ends(last.orelse)) and all(_ends(handler.body) for handler in last.handlers)
    if isinstance(last, ast.While):
        return ast.unparse(last.test) == "True" and not any(isinstance(item, ast.Break) for item in ast.walk(last))
    return _ends(last.body) if isinstance(last, ast.With) else isinstance(last, ast.Return | ast.Raise)
