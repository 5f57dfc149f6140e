"""Decides what a run changes in the output folder: only what differs, and nothing that somebody edited."""

from collections.abc import Container, Iterable, Mapping
from dataclasses import field

from airflow2kestra.model.records import record
from airflow2kestra.write.transaction import Folder, digest

BESIDE = ".new"


def flow_path(flow_id: str, single: bool) -> str:
    return "flow.yaml" if single else f"flows/{flow_id}.yaml"


def encode(content: str | bytes) -> bytes:
    return content if isinstance(content, bytes) else content.encode("utf-8", "backslashreplace")


@record()
class Changes:
    """Paths, by what happened to them.

    `kept` were edited, and the compiler has nothing new for them. `conflicts` were edited, and the compiler's new
    version is beside each. `left` were edited, and are no longer part of the migration.
    """

    written: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)
    conflicts: list[str] = field(default_factory=list)
    left: list[str] = field(default_factory=list)


class Update:
    """One run's changes to a locked folder. `recorded` has the hash of each file as the run before generated it."""

    def __init__(self, folder: Folder, recorded: Mapping[str, str], force: bool = False) -> None:
        self.folder = folder
        self.recorded = recorded
        self.force = force
        self.hashes: dict[str, str] = {}
        self.changes = Changes()
        self._pending: dict[str, bytes | None] = {}
        self._found: dict[str, str | None] = {}

    def edited(self, path: str) -> bool:
        """Whether the file holds somebody's work, which this run will keep."""
        return not self.force and self._on_disk(path) not in (None, self.recorded.get(path))

    def put(self, path: str, content: str | bytes) -> None:
        content = encode(content)
        new = self.hashes[path] = digest(content)
        beside = path + BESIDE
        if self._on_disk(path) == new:
            self.changes.unchanged.append(path)
        elif not self.edited(path):
            self.changes.written.append(path)
            self._pending[path] = content
        # A conflict lasts until the version beside the file is deleted.
        elif new == self.recorded.get(path) and not (beside in self.recorded and self._on_disk(beside)):
            self.changes.kept.append(path)
        else:
            self.changes.conflicts.append(path)
            self.put(beside, content)

    def put_sealed(self, path: str, text: str) -> None:
        """Writes Markdown or HTML that carries its own hash, so that migration.json need not."""
        content, found = seal(text), self.folder.read(path)
        if found == content:
            self.changes.unchanged.append(path)
        elif found is None or self.force or _is_sealed(found):
            self.changes.written.append(path)
            self._pending[path] = content
            if (beside := self.folder.read(path + BESIDE)) and _is_sealed(beside):
                self._pending[path + BESIDE] = None
        elif content[content.rindex(b"<!--") :].rstrip() in found:
            self.changes.kept.append(path)
        else:
            self.changes.conflicts.append(path)
            self.put_sealed(path + BESIDE, text)

    def retain(self, paths: Iterable[str]) -> None:
        """Leaves earlier files as they are, although this run does not generate them."""
        for path in paths:
            for name in (path, path + BESIDE):
                if name in self.recorded:
                    self.hashes.setdefault(name, self.recorded[name])

    def remove_stale(self, spare: Container[str] = ()) -> None:
        """Removes what an earlier run generated and this one has neither put nor retained. An edited file, or one
        to `spare`, becomes the person's own."""
        stale: dict[str, bytes | None] = {}
        for path in sorted(self.recorded.keys() - self.hashes.keys()):
            if self.edited(path) or path in spare:
                self.changes.left.append(path)
            elif self._on_disk(path):
                self.changes.removed.append(path)
                stale[path] = None
        self._pending = stale | self._pending

    def commit(self, last: Mapping[str, bytes]) -> Changes:
        """Applies everything. The files in `last` are the program's own, and are replaced whatever they hold."""
        self.folder.apply(self._pending | {path: new for path, new in last.items() if self.folder.read(path) != new})
        return self.changes

    def _on_disk(self, path: str) -> str | None:
        if path not in self._found:
            self._found[path] = self.folder.digest(path)
        return self._found[path]


def seal(text: str) -> bytes:
    body = encode(text)
    return body + _seal_of(body)


def _seal_of(body: bytes) -> bytes:
    return f"<!-- airflow2kestra {digest(body)} -->\n".encode()


def _is_sealed(content: bytes) -> bool:
    body, mark, rest = content.rpartition(b"<!--")
    return mark + rest == _seal_of(body)
