"""Credentials typed into a file: the name that each gets, and the edits that read it from the environment."""

import ast
import re
from dataclasses import field

from airflow2kestra import credentials
from airflow2kestra.credentials import MASK, Span
from airflow2kestra.lift.layout import interpolated, string
from airflow2kestra.lift.project import Project, remembered
from airflow2kestra.lift.scopes import defaults
from airflow2kestra.lift.source import NEEDED, Edit, Import, Module
from airflow2kestra.model.findings import Unsupported
from airflow2kestra.model.records import record

Cut = tuple[int, int, str]
OS = Import("os")
_LOOKUPS = {"get", "getenv", "setdefault", "set", "pop", "option", "config", "putenv"}
_SECOND_IS_PASSWORD = {"HTTPBasicAuth", "HTTPDigestAuth", "BasicAuth", "login", "basic_auth"}
_KEY_NAMES = {"key", "secret_id", "SecretId", "name", "Name", "secret_name"}


@record()
class Secrets:
    """Those of one file. A name starts with the file's own, so that two files never share one by chance."""

    prefix: str
    names: dict[str, str] = field(default_factory=dict)  # by value
    lines: dict[str, int] = field(default_factory=dict)  # by name
    found: dict[ast.AST, tuple[str, list[Cut], list[str]]] = field(default_factory=dict)  # text, cuts and names
    masks: list[Edit] = field(default_factory=list)

    def name(self, value: str, suggestion: str, line: int) -> str:
        if value not in self.names:
            name = base = credentials.secret_name(f"{self.prefix}_{suggestion}")
            name = base = name if name[:1].isalpha() else f"DAG_{name}"
            count = 1
            while name in self.lines:
                count += 1
                name = f"{base}_{count}"
            self.names[value], self.lines[name] = name, line
        return self.names[value]

    def edits(self, module: Module, node: ast.AST) -> list[Edit]:
        return _edits(module, node, *self.found[node][:2])

    def repeated(self, text: str, spans: list[Span]) -> list[Span]:
        """`spans`, and each other place where `text` holds a known credential that is no ordinary word."""
        found = list(spans)
        for value, name in self.names.items():
            if value in text and len(value) >= 6 and not re.fullmatch(r"[A-Z]?[a-z_ -]+|[A-Z_]+|\d+", value):
                places = [Span(*match.span(), name) for match in re.finditer(re.escape(value), text)]
                found += [new for new in places if all(new.end <= old.start or old.end <= new.start for old in found)]
        return sorted(found)


@remembered
def secrets_of(project: Project, module: Module) -> Secrets:
    secrets = Secrets(project.import_name(module.path))
    if (file := project.module(module.path)) is not module:
        secrets.names, secrets.lines = secrets_of(project, file).names, secrets_of(project, file).lines
    texts = [(node, *_text(node)) for node in module.nodes if _is_text(module, node)]
    found = {}
    for node, text, fields in texts:
        prose = isinstance(module.parent[node], ast.Expr)
        spans = credentials.find(text, "" if prose else _label(module, node, text))
        found[node] = [span for span in spans if not any(span.start <= at < span.end for at in fields)]
        for span in found[node] if not prose else ():
            secrets.name(text[span.start : span.end], span.name, module.place(node).line)
    for node, text, _ in texts:
        if not isinstance(module.parent[node], ast.Expr) and (spans := secrets.repeated(text, found[node])):
            names = [secrets.names[text[span.start : span.end]] for span in spans]
            cuts = [(*span[:2], f"{NEEDED}.environ['{name}']") for span, name in zip(spans, names, strict=True)]
            secrets.found[node] = (text, cuts, names)
    prose_spans = [module.span(node) for node, _, _ in texts if isinstance(module.parent[node], ast.Expr)]
    for start, end in prose_spans + [span for span in module.lexemes if module.text[span[0]] == "#"]:
        text = module.text[start:end].rstrip("\"'")
        spans = secrets.repeated(text, credentials.find(module.text[start:end]))
        secrets.masks += [Edit(start + span.start, start + min(span.end, len(text)), MASK) for span in spans]
    return secrets


def _is_text(module: Module, node: ast.AST) -> bool:
    if not (isinstance(node, ast.JoinedStr) or isinstance(node, ast.Constant) and isinstance(node.value, str | bytes)):
        return False
    parent = module.parent[node]
    is_spec = isinstance(parent, ast.FormattedValue) and parent.format_spec is node
    return not is_spec and not isinstance(parent, ast.JoinedStr | ast.MatchValue | ast.MatchMapping)


def _text(node: ast.AST) -> tuple[str, dict[int, ast.FormattedValue]]:
    """A literal's text, with `{x}` for each field of an f-string, and where those are."""
    text, fields = "", {}
    for part in node.values if isinstance(node, ast.JoinedStr) else [node]:
        if isinstance(part, ast.FormattedValue):
            fields[len(text)] = part
            text += "{x}"
        elif isinstance(part, ast.Constant):
            text += part.value.decode("latin-1") if isinstance(part.value, bytes) else str(part.value)
    return text, fields


def _label(module: Module, node: ast.AST, text: str) -> str:
    """What the code calls a literal, unless it is the name of a credential rather than its value."""
    label = _called(module, node)
    if not label or not credentials.sensitive(label) or isinstance(node, ast.JoinedStr):
        return ""
    if text.lower() == label.lower() and text.lower() != "password" or text.isupper() and credentials.sensitive(text):
        return ""
    parent = module.parent[node]
    target = parent.targets[0] if isinstance(parent, ast.Assign) else None
    if isinstance(target, ast.Name) and any(
        _is_key(module, read) for read in module.owner[target].reads.get(target.id, ())
    ):
        return ""
    call = module.parent[parent] if isinstance(parent, ast.keyword) else None
    return "" if isinstance(call, ast.Call) and _last_name(call.func) == "Secret" else label


def _is_key(module: Module, read: ast.Name) -> bool:
    parent = module.parent[read]
    if isinstance(parent, ast.keyword):
        return parent.arg in _KEY_NAMES and parent.arg != "key"
    if isinstance(parent, ast.Call) and parent.args[:1] == [read]:
        return _last_name(parent.func) in ("get", "getenv", "get_connection", "get_secret")
    return isinstance(parent, ast.Subscript) and parent.slice is read


def _called(module: Module, node: ast.AST) -> str:
    parent = module.parent[node]
    if isinstance(parent, ast.BoolOp) or isinstance(parent, ast.IfExp) and node is not parent.test:
        return _called(module, parent)
    if isinstance(parent, ast.Assign | ast.AnnAssign) and parent.value is node:
        return _last_name(parent.targets[0] if isinstance(parent, ast.Assign) else parent.target)
    if isinstance(parent, ast.Dict) and node in parent.values:
        return _last_name(parent.keys[parent.values.index(node)])
    if isinstance(parent, ast.arguments):
        named = defaults(module.parent[parent])  # type: ignore[arg-type]
        return next((name for name, value in named.items() if value is node), "")
    if isinstance(parent, ast.Tuple) and len(parent.elts) == 2 and node is parent.elts[1]:
        return "password" if _called(module, parent).lower().endswith("auth") else ""
    call = module.parent[parent] if isinstance(parent, ast.keyword) else parent
    if isinstance(parent, ast.keyword) and parent.arg not in ("default", "default_var", "value"):
        return parent.arg or ""
    if not isinstance(call, ast.Call) or call.args[:1] == [node]:
        return ""
    function = _last_name(call.func)
    if function in _SECOND_IS_PASSWORD and call.args[1:2] == [node]:
        return "password"
    keys = [*call.args[:1], *(keyword.value for keyword in call.keywords if keyword.arg in _KEY_NAMES)]
    is_parser = function == "get" and len(call.args) > 1 and re.search(r"(?i)conf|cfg|parser", ast.unparse(call.func))
    if keys and isinstance(keys[0], ast.Constant) and not is_parser and (function in _LOOKUPS or parent is not call):
        return str(keys[0].value)
    return ""


def _last_name(node: ast.AST | None) -> str:
    if isinstance(node, ast.Subscript):
        node = node.slice if isinstance(node.slice, ast.Constant) else None
    if isinstance(node, ast.Constant):
        return node.value if isinstance(node.value, str) else ""
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""


def _edits(module: Module, node: ast.AST, text: str, cuts: list[Cut]) -> list[Edit]:
    start, end = module.span(node)
    if isinstance(node, ast.Constant):
        return [Edit(start, end, spliced(text, cuts) + ".encode()" * isinstance(node.value, bytes), OS)]
    # An f-string is edited where it stands, piece by piece, so that its fields stay as they are.
    edits = []
    for first, last in module.lexemes:
        if not start <= first < end or module.text[first] == "#":
            continue
        prefix = re.search(r"[A-Za-z]*$", module.text[max(start, first - 2) : first])
        letters, piece = prefix[0] if prefix else "", module.text[first:last]
        if "f" not in letters.lower():
            piece = ast.literal_eval(letters + piece)
        found = [cut for before, after, code in cuts for cut in _find_again(piece, text, before, after, code)]
        if "f" in letters.lower():
            quote = '"' if piece[0] == "'" else "'"
            edits += [Edit(first + a, first + b, "{" + code.replace("'", quote) + "}", OS) for a, b, code in found]
        elif found:
            code = spliced(piece, found)
            edits.append(Edit(first - len(letters), last, code if code[0] == "f" else f'f"{{{found[0][2]}}}"', OS))
    if len(edits) < len({cut[2] for cut in cuts}):
        message = "A credential is spread over the pieces of an f-string. Assign it to a variable first."
        raise Unsupported("source-not-found", message, module.place(node))
    return edits


def _find_again(piece: str, text: str, start: int, end: int, code: str) -> list[Cut]:
    """Where `text[start:end]` is in the source of one piece of that text."""
    before = re.search(r"[\w=:/ -]{0,12}$", text[:start])
    lead = before[0] if before else ""
    value = "".join(rf"\\?{re.escape(letter)}{'{1,2}' * (letter in '{}')}" for letter in text[start:end])
    found = re.search(rf"(?:{re.escape(lead)}|^['\"]*)({value})(?!\w)", piece)
    return [(*found.span(1), code)] if found else []


def spliced(text: str, cuts: list[Cut]) -> str:
    """Source for `text` with an expression in place of each span."""
    parts: list[str | tuple[str]] = []
    position = 0
    for start, end, code in sorted(set(cuts)):
        parts += [text[position:start], (code,)]
        position = end
    return joined([*parts, text[position:]])


def joined(parts: list[str | tuple[str]]) -> str:
    """Source for literal text and the expressions (in tuples) between it."""
    parts = [part for part in parts if part]
    if len(parts) == 1 and isinstance(parts[0], tuple) and re.fullmatch(r"\W?\w*\.environ\['\w+'\]", parts[0][0]):
        return parts[0][0].replace("'", '"')
    fields = [part[0] for part in parts if isinstance(part, tuple)]
    if not any(re.search(r"[\\\n#]", code) or ('"' in code and "'" in code) for code in fields):
        return interpolated([(part[0].replace('"', "'"),) if isinstance(part, tuple) else part for part in parts])
    return "(" + " + ".join(f"str({part[0]})" if isinstance(part, tuple) else string(part) for part in parts) + ")"
