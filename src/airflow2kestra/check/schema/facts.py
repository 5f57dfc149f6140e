"""The facts of a flow schema, in a form that is a hundredth of its size.

A definition has `properties`, and may have `required`, `types` (the values of `type` that select it), `kind` (task,
trigger, condition or runner), `deprecated` and `about`. A property's shape has the keys that apply of these:

    scalars   JSON types that it takes; limited by enum, format, pattern, minimum and maxLength
    items     it takes a list of this shape
    values    it takes a map with any keys, and values of this shape
    ref       it takes this definition
    options   it takes one of these definitions, chosen by `type`
    kind      it takes any definition of this kind, chosen by `type`
    dynamic, deprecated, default, about

A shape with none of the first six takes anything.
"""

import json
import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

Shape = dict[str, Any]
Definition = dict[str, Any]

FLOW = "io.kestra.core.models.flows.Flow"
CORE = ("io.kestra.plugin.core.", "io.kestra.core.")
FORMS = ("scalars", "items", "values", "ref", "options", "kind")


@dataclass(eq=False)
class Facts:
    """`complete` says that a type which is not here does not exist, and `borrowed` names those that are here although
    the schema lacks them. `removed` gives the remedy for each type, and `Type.property`, that this line does not have.
    """

    definitions: dict[str, Definition]
    origin: str
    complete: bool = False
    borrowed: frozenset[str] = frozenset()
    removed: dict[str, str] = field(default_factory=dict)

    @cached_property
    def by_type(self) -> dict[str, str]:
        """The definition of each plugin type and alias."""
        found = self.definitions.items()
        return {type_: name for name, definition in found for type_ in definition.get("types", ()) if "." in type_}

    @property
    def line(self) -> str:
        return "2" if "io.kestra.plugin.core.flow.Loop" in self.definitions else "1.3"

    def find(self, name: str) -> list[str]:
        """The definitions that a full name, or the end of one, may mean."""
        if exact := self.by_type.get(name) or (name in self.definitions and name):
            return [exact]
        if name.lower() == "flow":
            return [FLOW]
        ending = re.compile(rf"[.-]{re.escape(name)}(?:-2)?$", re.IGNORECASE)
        found = sorted(filter(ending.search, self.definitions))
        return [one for one in found if "kind" in self.definitions[one]] or found


def references(shape: Shape) -> list[str]:
    """The definitions that a shape names."""
    inner = [name for key in ("items", "values") if key in shape for name in references(shape[key])]
    return [*([shape["ref"]] if "ref" in shape else ()), *shape.get("options", ()), *inner]


def with_references(definitions: dict[str, Definition], names: list[str]) -> dict[str, Definition]:
    """These definitions, and all that they lead to."""
    found: dict[str, Definition] = {}
    pending = list(names)
    while pending:
        if (name := pending.pop()) not in found:
            found[name] = definitions[name]
            pending += [other for shape in found[name]["properties"].values() for other in references(shape)]
    return found


def common(definitions: dict[str, Definition], kind: str) -> dict[str, Shape]:
    """The properties that nearly every definition of this kind has, in their most usual shape."""
    members = [definition for definition in definitions.values() if definition.get("kind") == kind]
    shapes: dict[str, list[str]] = {}
    for definition in members:
        for name, shape in definition["properties"].items():
            shapes.setdefault(name, []).append(json.dumps(shape))
    return {
        name: json.loads(max(sorted(set(spelt)), key=spelt.count))
        for name, spelt in shapes.items()
        if len(spelt) == len(members)
    }


def dumps(definitions: dict[str, Definition], origin: str) -> str:
    """One definition to a line. What all tasks or all triggers have is written once."""
    shared = {kind: common(definitions, kind) for kind in ("task", "trigger")}
    rows = []
    for name, definition in sorted(definitions.items()):
        usual = shared.get(definition.get("kind", ""), {})
        own = {key: shape for key, shape in definition["properties"].items() if usual.get(key) != shape}
        rows.append(f"{json.dumps(name)}:{json.dumps(definition | {'properties': own}, separators=(',', ':'))}")
    head = f'"origin":{json.dumps(origin)},\n"common":{json.dumps(shared, separators=(",", ":"))}'
    return "{" + head + ',\n"definitions":{\n' + ",\n".join(rows) + "\n}}\n"


def loads(text: str) -> Facts:
    data = json.loads(text)
    for definition in data["definitions"].values():
        definition["properties"] = data["common"].get(definition.get("kind"), {}) | definition["properties"]
    return Facts(data["definitions"], data["origin"])
