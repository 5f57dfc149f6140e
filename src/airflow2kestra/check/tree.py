"""YAML as nodes that know their place, and that keep what a loader hides: repeated keys and aliases."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import yaml

from airflow2kestra.kestra.flowfile import Loader

_DEEPEST = 200
_LINE = re.compile("[^\r\n\x85\u2028\u2029]*(?:\r\n|[\r\n\x85\u2028\u2029]|\\Z)")
_KINDS = re.compile(
    r"(?P<null>|~|null|Null|NULL)|(?P<boolean>true|True|TRUE|false|False|FALSE|yes|Yes|YES|no|No|NO|on|On|ON|off|Off|OFF)"
    r"|(?P<integer>[-+]?\d[\d_]*|0x[\da-fA-F]+)|(?P<number>[-+]?(?:\d[\d_]*\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)"
)


class Unreadable(Exception):
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(problem)
        self.line = line


@dataclass(slots=True, eq=False)
class Node:
    """Lines count from 1, and columns from 0."""

    line: int
    column: int
    end_line: int
    end_column: int


@dataclass(slots=True, eq=False)
class Scalar(Node):
    """`kind` is a JSON type, or `alias`. `style` is the quote or block indicator."""

    text: str
    kind: str
    style: str

    def line_at(self, offset: int) -> int:
        """The line of a character of the text. Only a literal block keeps its lines as they are in the file."""
        return self.line + 1 + self.text.count("\n", 0, offset) if self.style == "|" else self.line


@dataclass(slots=True, eq=False)
class Sequence(Node):
    inline: bool
    items: list[Node] = field(default_factory=list)


@dataclass(slots=True, eq=False)
class Mapping(Node):
    inline: bool
    entries: list[tuple[Scalar, Node]] = field(default_factory=list)
    by_key: dict[str, Node] = field(default_factory=dict)

    def get(self, key: str) -> Node | None:
        """A null is as good as no key."""
        value = self.by_key.get(key)
        return None if isinstance(value, Scalar) and value.kind == "null" else value

    def text(self, key: str) -> str:
        value = self.get(key)
        return value.text if isinstance(value, Scalar) else ""

    def key(self, name: str) -> Scalar:
        return next(key for key, _ in self.entries if key.text == name)


def parse(source: str) -> list[Node]:
    """The documents that are not empty."""
    documents: list[Node] = []
    open_: list[tuple[Sequence | Mapping, list[Node]]] = []
    try:
        for event in yaml.parse(source, Loader):
            if isinstance(event, yaml.CollectionEndEvent):
                _close(*open_.pop(), event)
            elif isinstance(event, yaml.NodeEvent):
                node = _node(event)
                (open_[-1][1] if open_ else documents).append(node)
                if isinstance(node, Sequence | Mapping):
                    open_.append((node, []))
                if len(open_) > _DEEPEST:
                    raise Unreadable(node.line, f"it is nested more than {_DEEPEST} deep")
    except yaml.MarkedYAMLError as error:
        # The parser's whole message would quote the line, which may hold a credential.
        unclosed = "quoted scalar" in str(error.context) or "simple key" in str(error.context)
        mark = error.context_mark if unclosed else error.problem_mark
        raise Unreadable(mark.line + 1 if mark else 1, f"{error.problem} {error.context or ''}".strip()) from None
    except yaml.reader.ReaderError as error:
        line = source.count("\n", 0, max(source.find(chr(error.character)), 0)) + 1
        raise Unreadable(line, "it holds a control character") from None
    return [node for node in documents if not (isinstance(node, Scalar) and node.kind == "null")]


def lines(source: str) -> list[str]:
    """Split where YAML counts a new line, with the ends kept."""
    return _LINE.findall(source)


def items(node: Node | None) -> list[Node]:
    return node.items if isinstance(node, Sequence) else []


def mappings(node: Node | None) -> list[Mapping]:
    return [item for item in items(node) if isinstance(item, Mapping)]


def entries(node: Node | None) -> list[tuple[Scalar, Node]]:
    return node.entries if isinstance(node, Mapping) else []


def children(node: Node | None) -> list[Node]:
    return items(node) or [value for _, value in entries(node)]


def walk(node: Node | None) -> Iterator[Node]:
    """The node and all values below it, in the order of the file."""
    pending = [node] if node else []
    while pending:
        yield (node := pending.pop())
        pending += reversed(children(node))


def scalars(node: Node | None) -> list[Scalar]:
    return [item for item in walk(node) if isinstance(item, Scalar)]


def plain(node: Node) -> Any:
    """What the node means, whatever its layout and the order of its keys."""
    if isinstance(node, Scalar):
        return node.kind, node.text
    if isinstance(node, Mapping):
        return {key: plain(value) for key, value in node.by_key.items()}
    return [plain(item) for item in items(node)]


def _node(event: Any) -> Node:
    place = (event.start_mark.line + 1, event.start_mark.column, event.end_mark.line + 1, event.end_mark.column)
    if isinstance(event, yaml.ScalarEvent):
        kind = _KINDS.fullmatch(event.value) if event.implicit[0] else None
        return Scalar(*place, event.value, str(kind.lastgroup) if kind else "string", event.style or "")
    if isinstance(event, yaml.AliasEvent):
        return Scalar(*place, str(event.anchor), "alias", "")
    return (Mapping if isinstance(event, yaml.MappingStartEvent) else Sequence)(*place, bool(event.flow_style))


def _close(node: Sequence | Mapping, inside: list[Node], event: Any) -> None:
    node.end_line, node.end_column = event.end_mark.line + 1, event.end_mark.column
    if isinstance(node, Sequence):
        node.items = inside
        return
    for key, value in zip(inside[::2], inside[1::2], strict=True):
        if not isinstance(key, Scalar):
            raise Unreadable(key.line, "a value that starts with `{{` needs quotes, and a key must be text")
        node.entries.append((key, value))
        node.by_key[key.text] = value
