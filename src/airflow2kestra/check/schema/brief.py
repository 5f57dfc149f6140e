"""A definition in few enough words to put in a prompt."""

import json
import re
from collections.abc import Iterator

from airflow2kestra.check.schema.facts import Facts, Shape, common, references

# Text of this kind has more than three characters to a token, so this stays under 1,500 tokens.
LIMIT = 4000
_MOST_VALUES = 12
_USUAL = ("description", "retry", "timeout", "runIf", "allowFailure", "allowWarning", "disabled", "logLevel")


def brief(facts: Facts, name: str) -> str:
    """Detail is given up in steps until the text fits: nested objects, descriptions, and then types."""
    for nested, about, shapes in ((1, 1, 1), (0, 1, 1), (1, 0, 1), (0, 0, 1), (0, 0, 0)):
        text = "\n".join(_lines(facts, name, bool(nested), bool(about), bool(shapes)))
        if len(text) <= LIMIT:
            return text
    return text[: LIMIT - 50].rpartition("\n")[0] + "\n(cut short: `--json` prints all)"


def _lines(facts: Facts, name: str, nested: bool, about: bool, shapes: bool) -> Iterator[str]:
    definition = facts.definitions[name]
    kind, required = definition.get("kind"), definition.get("required", ())
    types = definition.get("types", [name])
    notes = [
        kind,
        "deprecated" if definition.get("deprecated") else None,
        None if name in types else f"type: {types[0]}",
    ]
    heading = f"{name} ({', '.join(filter(None, notes))})" if any(notes) else name
    yield heading + (f": {definition['about'][:160]}" if "about" in definition else "")
    shared = common(facts.definitions, kind) if kind == "task" else {}
    own = {key: shape for key, shape in _current(definition["properties"]) if key not in shared}
    for key in sorted(own, key=lambda key: key not in required):
        detail = f": {_spelt(facts, own[key])}" if shapes else ""
        comment = f"  # {own[key]['about'][:90]}" if about and "about" in own[key] else ""
        yield f"  {key}{'*' if key in required else ''}{detail}{comment}"
    if shared:
        yield f"  as on every task: id*, type*, {', '.join(key for key in _USUAL if key in shared)}"
    inner = dict.fromkeys(other for shape in own.values() for other in references(shape))
    for other in inner if nested else ():
        if found := facts.definitions.get(other):
            marked = found.get("required", ())
            keys = [f"{k}{'*' if k in marked else ''}: {_spelt(facts, v)}" for k, v in _current(found["properties"])]
            yield f"{_short(other)}: {'; '.join([*(f'type*: {t}' for t in found.get('types', ())[:1]), *keys])}"
    yield "* required; ~ takes {{ expressions }}" + ("; `schema NAME` prints a nested object" if inner else "")


def _current(properties: dict[str, Shape]) -> list[tuple[str, Shape]]:
    return [(key, shape) for key, shape in properties.items() if not shape.get("deprecated")]


def _short(name: str) -> str:
    return re.sub(r"-\d+$", "", name.rpartition(".")[2])


def _spelt(facts: Facts, shape: Shape) -> str:
    forms = list(shape.get("enum") or ([shape["format"]] if "format" in shape else shape.get("scalars", ())))
    if "items" in shape:
        forms.append(f"[{_spelt(facts, shape['items'])}]")
    if "values" in shape:
        forms.append(f"map of {_spelt(facts, shape['values'])}" if shape["values"] else "map")
    forms += [_short(name) for name in references(shape | {"items": {}, "values": {}}) if name in facts.definitions]
    if "kind" in shape:
        forms.append(shape["kind"])
    text = "|".join(map(str, forms[:_MOST_VALUES])) + ("|..." if len(forms) > _MOST_VALUES else "") or "any"
    default = shape.get("default")
    suffix = "" if default is None else f" = {default if isinstance(default, str) else json.dumps(default)}"
    return text + ("~" if shape.get("dynamic") else "") + suffix
