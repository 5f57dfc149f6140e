"""The format rules, and `--fix`. Mending moves whole lines, so comments, quotes and line ends stay as they are."""

import re
from collections.abc import Callable, Iterator

from airflow2kestra.check import tree
from airflow2kestra.check.messages import Report
from airflow2kestra.check.outline import Outline, Task
from airflow2kestra.check.tree import Mapping, Node, Scalar, Sequence

_FIX = "`check --fix` does it"
_MOST_PASSES = 50
# New text for lines of the file, by number.
Edit = dict[int, str]


def check(outline: Outline, lines: list[str], report: Report) -> None:
    for node in tree.walk(outline.flow):
        for first, again, _ in _repeats(node):
            message = f"`{again.text}` is given twice, here and on line {first.line}"
            report.error(again.line, "duplicate-key", message, "keep one of them")
        if isinstance(node, Scalar) and node.kind == "alias":
            message = f"Kestra reads the alias *{node.text} as the text `{node.text}`"
            report.error(node.line, "yaml", message, "write the value out, or put it in `variables`")
    for task in (*outline.tasks, *outline.triggers):
        if fault := _fault(task, lines):
            report.error(*fault)


def fix(source: str) -> str:
    """The text with every format fault mended that can be without a change of meaning."""
    for _ in range(_MOST_PASSES):
        documents, lines = tree.parse(source), ["", *tree.lines(source)]
        edits = [edit for flow in documents if isinstance(flow, Mapping) for edit in _edits(flow, lines)]
        mended = _applied(lines, edits, _means(documents))
        if mended == source:
            break
        source = mended
    return source


def _fault(task: Task, lines: list[str]) -> tuple[int, str, str, str] | None:
    node = task.node
    if "id" not in node.by_key or "type" not in node.by_key:
        return None
    name, id_, type_ = f"`{task.id}`", node.key("id"), node.key("type")
    if node.inline:
        return node.line, "id-first", f"{name} is written in braces", f"give each key a line of its own: {_FIX}"
    if id_ is not node.entries[0][0]:
        return node.line, "id-first", f"{name} does not start with `id`", f"put `id` first: {_FIX}"
    if _listed(task) and not lines[id_.line - 1][: id_.column].rstrip().endswith("-"):
        return id_.line, "id-first", f"the dash of {name} is not on its `id` line", f"write `- id:`: {_FIX}"
    if type_ is not node.entries[1][0]:
        return type_.line, "type-next", f"`type` of {name} is not the line after `id`", f"move it there: {_FIX}"
    if type_.line != id_.line + 1:
        between = "a comment" if "".join(lines[id_.line : type_.line - 1]).strip() else "a blank line"
        message = f"{between} stands between `id` and `type` of {name}"
        return id_.line + 1, "blank-line", message, f"close the gap: {_FIX}"
    return None


def _listed(task: Task) -> bool:
    return not task.entry and task.slot[0] != "onPause"


def _repeats(node: Node) -> Iterator[tuple[Scalar, Scalar, bool]]:
    """Each key that came before, that earlier one, and whether their values agree."""
    if isinstance(node, Mapping) and len(node.entries) > len(node.by_key):
        seen: dict[str, tuple[Scalar, Node]] = {}
        for key, value in node.entries:
            first, earlier = seen.setdefault(key.text, (key, value))
            if first is not key:
                yield first, key, tree.plain(earlier) == tree.plain(value)


def _means(documents: list[Node]) -> Callable[[str], bool]:
    meaning = [tree.plain(document) for document in documents]

    def same(source: str) -> bool:
        try:
            return [tree.plain(document) for document in tree.parse(source)] == meaning
        except tree.Unreadable:
            return False

    return same


def _applied(lines: list[str], edits: list[Edit], same: Callable[[str], bool]) -> str:
    """All edits at once; where that changes the meaning, those of each half that do not."""
    taken: Edit = {}

    def text(changes: Edit) -> str:
        return "".join(changes.get(number, line) for number, line in enumerate(lines))

    def take(some: list[Edit]) -> None:
        trial = dict(taken)
        for edit in some:
            if trial.keys().isdisjoint(edit):
                trial |= edit
        if trial == taken or same(text(trial)):
            taken.update(trial)
        elif len(some) > 1:
            take(some[: len(some) // 2])
            take(some[len(some) // 2 :])

    take(edits)
    return text(taken)


def _edits(flow: Mapping, lines: list[str]) -> Iterator[Edit]:
    outline, unnumbered = Outline(flow), lines[1:]
    faulty = [task for task in (*outline.tasks, *outline.triggers) if _fault(task, unnumbered)]
    braced = {task.node for task in faulty if task.node.inline}
    for node in tree.walk(flow):
        if not isinstance(node, Mapping | Sequence) or node.inline:
            continue
        for _, again, agree in _repeats(node):
            if agree:
                yield _without(again, next(value for key, value in tree.entries(node) if key is again), lines)
        for key, child in [*tree.entries(node), *((None, item) for item in tree.items(node))]:
            if braced and isinstance(child, Mapping | Sequence) and child.inline and braced & set(tree.walk(child)):
                yield _unfolded(child, key, lines)
    yield from (_id_and_type_first(task, lines) for task in faulty if not task.node.inline)


def _ending(lines: list[str]) -> str:
    return "\r\n" if lines[1].endswith("\r\n") else "\n"


def _without(key: Scalar, value: Node, lines: list[str]) -> Edit:
    """Drops a repeated entry, but for the comments that end its lines."""
    leaves = [node for node in tree.walk(value) if not tree.children(node)]
    last = leaves[-1].end_line - (leaves[-1].end_column == 0)
    edit = {}
    for number in range(key.line, max(last, key.line) + 1):
        if any(leaf.line <= number < leaf.end_line for leaf in leaves):
            edit[number] = ""
            continue
        start = max((leaf.end_column for leaf in leaves if leaf.end_line == number), default=0)
        comment = re.search(r"(?s)(?:^|\s)(#.*)", lines[number][start:])
        edit[number] = " " * key.column + comment[1] if comment else ""
    return edit


def _id_and_type_first(task: Task, lines: list[str]) -> Edit:
    node, ending = task.node, _ending(lines)
    first, moved = node.entries[0][0], [node.key("id"), node.key("type")]
    if any(node.by_key[key.text].end_line != key.line for key in moved):
        return {}
    indent, lead = " " * first.column, lines[first.line][: first.column]
    edit = {first.line: indent + lines[first.line][first.column :]} | {key.line: "" for key in moved}
    if _listed(task) and not lead.strip():
        number = next(n for n in range(first.line - 1, 0, -1) if lines[n].partition("#")[0].strip())
        dash = re.fullmatch(r"(?s)( *)-\s*(#.*)?", lines[number])
        if not dash or len(dash[1]) + 2 > first.column:
            return {}
        edit[number], lead = dash[1] + dash[2] if dash[2] else "", f"{dash[1]}-".ljust(first.column)
    id_, type_ = (lines[key.line][key.column :].rstrip("\r\n") + ending for key in moved)
    return edit | {first.line: lead + id_ + indent + type_ + edit[first.line]}


def _unfolded(node: Mapping | Sequence, key: Scalar | None, lines: list[str]) -> Edit:
    """One level of braces or brackets as a block. Comments from inside them go above it."""

    def cut(start: tuple[int, int], end: tuple[int, int]) -> str:
        text = "".join(lines[start[0] : end[0]]) + lines[end[0]][: end[1]]
        return text[start[1] :]

    parts = tree.items(node) or [part for entry in tree.entries(node) for part in entry]
    marks = [(node.line, node.column)]
    marks += [mark for part in parts for mark in ((part.line, part.column), (part.end_line, part.end_column))]
    marks.append((node.end_line, node.end_column))
    pieces = [cut(start, end) for start, end in zip(marks, marks[1:], strict=False)]
    texts, ending = pieces[1::2], _ending(lines)
    indent = " " * (key.column + 2 if key else node.column)
    rows = [f"- {text}" for text in texts]
    if isinstance(node, Mapping):
        rows = [f"{name}: {value}" for name, value in zip(texts[::2], texts[1::2], strict=True)]
    block = (ending + indent).join(row.replace("\n", "\n" + indent + "  ") for row in rows)
    lead = lines[node.line][: node.column]
    margin = lead[: len(lead) - len(lead.lstrip())]
    comments = "".join(margin + comment + ending for gap in pieces[::2] for comment in re.findall(r"#[^\r\n]*", gap))
    opening = lead.rstrip() + ending + indent if key else lead
    text = comments + opening + block + lines[node.end_line][node.end_column :]
    return dict.fromkeys(range(node.line, node.end_line + 1), "") | {node.line: text}
