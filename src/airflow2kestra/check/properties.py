"""Holds each type and property against the schema, as leniently as the server reads them."""

import re
from functools import cache

from airflow2kestra.check import tree
from airflow2kestra.check.messages import Level, Report, nearest, suggestion
from airflow2kestra.check.outline import Outline
from airflow2kestra.check.schema.facts import CORE, FLOW, FORMS, Facts, Shape
from airflow2kestra.check.tree import Mapping, Node, Scalar, Sequence

_DURATION = re.compile(
    r"(?i)[-+]?[\d.]+|[-+]?P(?=.)(?:[-+]?\d+D)?(?:T(?=.)(?:[-+]?\d+H)?(?:[-+]?\d+M)?(?:[-+]?\d+(?:[.,]\d*)?S)?)?"
)
_SPELLINGS = {
    "boolean": re.compile(r"(?i)true|false|\d+"),
    "integer": re.compile(r"[-+]?\d+(?:\.\d*)?"),
    "number": re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"),
}
_WORDS = {"string": "text", "boolean": "true or false", "integer": "a whole number", "number": "a number"}
# Families that the shipped index has whole, so that a near miss in them is a misspelling.
_WHOLE = (*CORE, *(f"io.kestra.plugin.scripts.{name}." for name in ("python", "shell", "node", "runner.docker")))


def check(outline: Outline, facts: Facts, report: Report) -> None:
    checker = _Checker(outline, facts, report)
    checker.object(outline.flow, FLOW, "the flow")
    for item in outline.plugin_defaults:
        values, name = item.get("values"), facts.by_type.get(item.text("type"))
        if name and isinstance(values, Mapping):
            checker.keys(values, name, f"the defaults of {item.text('type')}")


def is_template(text: str) -> bool:
    return "{{" in text or "{%" in text


@cache
def _pattern(java: str) -> re.Pattern[str] | None:
    """None for one that only Java can read, as that of label keys, which has a rule of its own."""
    try:
        return re.compile(java)
    except re.error:
        return None


def _takes(shape: Shape) -> str:
    forms = [_WORDS.get(name, name) for name in shape.get("scalars", ())]
    forms += ["a list"] * ("items" in shape) + ["a map"] * bool(shape.keys() & {"values", "ref", "options", "kind"})
    return " or ".join(forms)


class _Checker:
    def __init__(self, outline: Outline, facts: Facts, report: Report) -> None:
        self.outline, self.facts, self.report = outline, facts, report

    def object(self, node: Mapping, name: str, what: str) -> None:
        definition = self.facts.definitions[name]
        mistaken = self.keys(node, name, what)
        given = self.outline.defaults_for(node.text("type")) if "kind" in definition else {}
        for key in definition.get("required", ()):
            # `name` is what 1.3 still takes for an input's `id`.
            old_input = key == "id" and "name" in node.by_key and ".input." in name
            if node.get(key) is None and key not in given and key not in mistaken and not old_input:
                # The server does not always hold a plugin's nested objects to what they say is required.
                level: Level = "error" if "types" in definition or name.startswith(CORE) else "warning"
                self.report.add(level, node.line, "missing-property", f"{what} has no `{key}`", "add it")

    def keys(self, node: Mapping, name: str, what: str) -> set[str]:
        """Checks the keys that are there. Returns those that a misspelt one stands for."""
        definition = self.facts.definitions[name]
        known, meant = definition["properties"], set()
        for key, value in node.entries:
            if key.text in known:
                self._property(value, known[key.text], key.text, name.startswith(CORE))
                if known[key.text].get("deprecated"):
                    self.report.warning(key.line, "deprecated", f"`{key.text}` is deprecated", self._see(name))
            elif remedy := self.facts.removed.get(f"{name}.{key.text}"):
                self.report.error(key.line, "kestra-line", f"Kestra {self.facts.line} has no `{key.text}`", remedy)
            elif key.text != "type" or "types" not in definition:
                near = nearest(key.text, known.keys() - node.by_key.keys())
                meant.add(near or "")
                remedy = f"write `{near}`" if near else f"remove it, or {self._see(name)}"
                if not self.facts.complete and not near:
                    remedy += "; pass --schema if the server is newer"
                level: Level = "warning" if ".assets." in name else "error"
                self.report.add(level, key.line, "unknown-property", f"{what} has no property `{key.text}`", remedy)
        return meant

    def _property(self, node: Node, shape: Shape, key: str, core: bool) -> None:
        any_text = shape.get("scalars") == ["string"] and not shape.keys() & {"enum", "format", *FORMS[1:]}
        if any_text and shape.get("dynamic") and not isinstance(node, Scalar):
            message = f"`{key}` takes text, and at best gets this as JSON"
            self.report.warning(node.line, "wrong-value", message, "put it in quotes if it is text")
        else:
            # Plugins often render a list or map without saying so.
            self.value(node, shape if core or "scalars" in shape else shape | {"dynamic": True}, key)

    def value(self, node: Node, shape: Shape, key: str) -> None:
        if not shape.keys() & FORMS:
            return
        if isinstance(node, Scalar):
            self._scalar(node, shape, key)
        elif isinstance(node, Sequence) and "items" in shape:
            for item in node.items:
                self.value(item, shape["items"] | {"dynamic": shape.get("dynamic")}, key)
            if not node.items and key in ("tasks", "then"):
                self.report.error(node.line, "wrong-value", f"`{key}` is empty", "add a task")
        elif isinstance(node, Mapping) and ("kind" in shape or "options" in shape):
            self._chosen(node, shape, key)
        elif isinstance(node, Mapping) and "values" in shape:
            for name, value in node.entries:
                self.value(value, shape["values"] | {"dynamic": shape.get("dynamic")}, name.text)
        elif isinstance(node, Mapping) and "ref" in shape:
            if shape["ref"] in self.facts.definitions:
                self.object(node, shape["ref"], f"`{key}`")
        else:
            found = "a list" if isinstance(node, Sequence) else "a map"
            remedy = f"give it {_takes(shape)}"
            if found == "a map" and "string" in shape.get("scalars", ()):
                remedy += ", in quotes where it holds `: `"
            self.report.error(node.line, "wrong-value", f"`{key}` has {found}", remedy)

    def _scalar(self, node: Scalar, shape: Shape, key: str) -> None:
        text, scalars = node.text, shape.get("scalars", ())
        if node.kind in ("null", "alias") or (is_template(text) and shape.get("dynamic")):
            return
        fits = "string" in scalars or node.kind in scalars
        fits = fits or any(_SPELLINGS[name].fullmatch(text.strip()) for name in scalars if name in _SPELLINGS)
        if not fits:
            # A rendered list or map may be given as JSON text.
            if scalars or not shape.get("dynamic") or not text.lstrip().startswith(("[", "{")):
                problem = "takes no expression" if is_template(text) else "has a value of the wrong kind"
                self.report.error(node.line, "wrong-value", f"`{key}` {problem}", f"give it {_takes(shape)}")
        elif "enum" in shape and text not in (values := [str(value) for value in shape["enum"]]):
            remedy = suggestion(text, values, f"write one of {', '.join(values[:20])}")
            only_case = text.lower() in map(str.lower, values)
            self.report.add("warning" if only_case else "error", node.line, "wrong-value", _cannot(key, text), remedy)
        elif shape.get("format") == "duration" and not _DURATION.fullmatch(text.strip()):
            remedy = "write an ISO 8601 duration in days or less, such as PT30S, PT5M or P1D"
            self.report.error(node.line, "wrong-value", _cannot(key, text), remedy)
        elif (pattern := _pattern(shape.get("pattern", "(?s).*"))) and not pattern.fullmatch(text):
            self.report.error(node.line, "wrong-value", _cannot(key, text), f"it must match {shape['pattern']}")
        elif len(text) > shape.get("maxLength", len(text)):
            self.report.error(node.line, "wrong-value", f"`{key}` is too long", f"cut it to {shape['maxLength']}")
        elif "minimum" in shape and _SPELLINGS["number"].fullmatch(text) and float(text) < shape["minimum"]:
            self.report.error(node.line, "wrong-value", _cannot(key, text), f"make it at least {shape['minimum']}")

    def _chosen(self, node: Mapping, shape: Shape, key: str) -> None:
        """An object whose `type` says what it is."""
        type_, definitions = node.text("type"), self.facts.definitions
        what = f"`{node.text('id') or key}`"
        if not type_:
            wrapped = "task" in node.by_key and shape.get("kind") == "task"
            remedy = "only a Dag wraps its tasks in `task:`" if wrapped else "add it"
            self.report.error(node.line, "missing-property", f"{what} has no `type`", remedy)
            return
        options = [name for name in shape.get("options", ()) if name in definitions]
        choices = {value: name for name in options for value in definitions[name]["types"]}
        name, line = (self.facts.by_type if "kind" in shape else choices).get(type_), node.key("type").line
        if name is None:
            self._unknown(type_, line, choices, shape.get("kind"))
            for slot in ("tasks", "errors", "finally") if type_.startswith(CORE) else ():
                for child in tree.mappings(node.get(slot)):
                    if "type" in child.by_key:
                        self._chosen(child, {"kind": "task"}, slot)
            return
        if "kind" in shape and definitions[name].get("kind") != shape["kind"]:
            message = f"{type_} is no {shape['kind']}"
            self.report.error(line, "unknown-type", message, f"move it, or put a {shape['kind']} here")
            return
        if self.facts.complete and name in self.facts.borrowed:
            message = f"{self.facts.origin} lacks {type_}, so it was checked against the shipped index"
            self.report.warning(line, "unchecked-type", message, "install its plugin on the server")
        if definitions[name].get("deprecated"):
            self.report.warning(line, "deprecated", f"{type_} is deprecated", "see Kestra's docs for its successor")
        self.object(node, name, f"{what} ({type_.rpartition('.')[2]})")

    def _unknown(self, type_: str, line: int, choices: dict[str, str], kind: str | None) -> None:
        if remedy := self.facts.removed.get(type_):
            self.report.error(line, "kestra-line", f"Kestra {self.facts.line} has no {type_}", remedy)
            return
        if choices and not any("." in choice for choice in choices):
            remedy = suggestion(type_, choices, f"write one of {', '.join(choices)}")
            self.report.error(line, "unknown-type", _cannot("type", type_), remedy)
            return
        known = choices or [t for t, n in self.facts.by_type.items() if self.facts.definitions[n].get("kind") == kind]
        package, _, name = type_.rpartition(".")
        siblings = {other.rpartition(".")[2]: other for other in known if other.rpartition(".")[0] == package}
        near = siblings.get(nearest(name, siblings, 0.85) or "")
        if near or self.facts.complete or type_.startswith(_WHOLE) or not re.fullmatch(r"(?:\w+\.){2,}[\w$]+", type_):
            near = near or nearest(type_, known, 0.9) or next((t for t in known if t.endswith(f".{name}")), None)
            remedy = f"write {near}" if near else "correct it, or pass the --schema of a server that has its plugin"
            self.report.error(line, "unknown-type", f"there is no type {type_}", remedy)
        else:
            remedy = "run `airflow2kestra schema` to fetch its definition, or pass --schema"
            self.report.warning(line, "unchecked-type", f"{type_} is not known here, and was not checked", remedy)

    def _see(self, name: str) -> str:
        return f"see `airflow2kestra schema {'flow' if name == FLOW else name}`"


def _cannot(key: str, text: str) -> str:
    return f"`{key}` cannot be {text[:60]!r}"
