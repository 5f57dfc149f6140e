"""The namespace files that lie beside a flow."""

import ast
import os
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from airflow2kestra.kestra import flowfile

SKIPPED = {"__pycache__", "node_modules", "venv", "site-packages"}
_LARGEST = 2_000_000


@dataclass(frozen=True, slots=True)
class Import:
    """`always` is false inside a function or a condition, and `optional` true where its failure is caught."""

    module: str
    line: int
    always: bool
    optional: bool


class Files:
    """`root` stands for the top of the namespace, and `drafts` for files that are not written there yet.

    In a `whole` folder, as a migration's is, a file that is not there will not be on the server either.
    """

    def __init__(self, root: Path, whole: bool, drafts: Mapping[str, str] | None = None) -> None:
        self.root, self.whole, self.drafts = root, whole, drafts or {}
        self._matching: dict[str, list[str]] = {}
        self._imports: dict[str, list[Import]] = {}
        # Files whose own faults were reported: flows share modules.
        self.seen: set[str] = set()

    @cached_property
    def names(self) -> set[str]:
        found = set(self.drafts)
        for parent, folders, names in os.walk(self.root):
            folders[:] = [name for name in folders if name not in SKIPPED and not name.startswith(".")]
            prefix = Path(parent).relative_to(self.root).as_posix() + "/"
            found.update(prefix.removeprefix("./") + name for name in names)
        return found

    def has(self, name: str) -> bool:
        return name in self.drafts or (".." not in name.split("/") and os.path.isfile(self.root / name))

    def shown(self, name: str) -> str:
        return str(self.root / name)

    def matching(self, pattern: str) -> list[str]:
        """The files that an `include` pattern loads."""
        if not flowfile.is_glob(pattern) and self.has(pattern.lstrip("/")):
            return [pattern.lstrip("/")] if flowfile.matches(pattern, pattern) else []
        if pattern not in self._matching:
            self._matching[pattern] = sorted(name for name in self.names if flowfile.matches(pattern, name))
        return self._matching[pattern]

    def content(self, name: str) -> bytes:
        """Nothing for a file too large to be a script."""
        if name in self.drafts:
            return self.drafts[name].encode(errors="replace")
        path = self.root / name
        return path.read_bytes() if path.is_file() and path.stat().st_size <= _LARGEST else b""

    def imports(self, name: str) -> list[Import]:
        """Raises SyntaxError the first time for a file that Python cannot read."""
        if name not in self._imports:
            self._imports[name] = []
            self._imports[name] = imports(self.content(name))
        return self._imports[name]


def imports(source: str | bytes) -> list[Import]:
    with warnings.catch_warnings(action="ignore"):
        try:
            module = ast.parse(source)
        except (ValueError, RecursionError, MemoryError) as error:
            raise SyntaxError(str(error)) from None
    found = []
    pending: list[tuple[ast.AST, bool, bool]] = [(node, True, False) for node in module.body]
    while pending:
        node, always, optional = pending.pop()
        if isinstance(node, ast.Import):
            found += [Import(alias.name, node.lineno, always, optional) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = "." * node.level + (f"{node.module}." if node.module else "")
            found += [Import(base + alias.name, node.lineno, always, optional) for alias in node.names]
        elif not isinstance(node, ast.expr):
            caught = isinstance(node, ast.Try) and any(map(_catches_import_error, node.handlers))
            for_types = isinstance(node, ast.If) and "TYPE_CHECKING" in ast.unparse(node.test)
            for child in ast.iter_child_nodes(node):
                spared = (caught or for_types) and child in getattr(node, "body", ())
                pending.append((child, False, optional or spared))
    return found


def _catches_import_error(handler: ast.ExceptHandler) -> bool:
    return handler.type is not None and any(name in ast.unparse(handler.type) for name in ("Import", "ModuleNotFound"))
