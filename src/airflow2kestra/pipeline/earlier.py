"""The migration that an output folder already holds, and how a new run bears on it."""

import os
from pathlib import Path

from airflow2kestra.errors import UserError
from airflow2kestra.write import manifest
from airflow2kestra.write.entry import Paths
from airflow2kestra.write.transaction import Folder


class Earlier:
    """Without `folder`, or without a migration in it, there are no entries."""

    def __init__(self, folder: Folder | None, force: bool = False) -> None:
        self.folder, self.force = folder, force
        self.content: bytes | None = None
        self.manifest: manifest.Manifest = {"flows": []}
        if folder and os.path.isdir(folder.directory):
            with folder.locked():
                self.content = folder.read(manifest.NAME)
        if folder and self.content is not None:
            try:
                self.manifest = manifest.parse(self.content, folder.locate(manifest.NAME))
            except UserError as error:
                if not force:
                    raise UserError(f"{error}. Or choose another folder with -o, or overwrite with --force") from None
        self.entries: dict[str, manifest.Entry] = {entry["dag_id"]: entry for entry in self.manifest["flows"]}
        self.hashes: dict[str, str] = self.manifest.get("hashes", {})
        self.paths = Paths(manifest.source_path(folder.directory, self.manifest, ".") if folder else os.sep)

    def source(self, entry: manifest.Entry) -> str:
        return self.paths.absolute(entry["source"])

    def sources_outside(self, named: list[str]) -> list[str]:
        """The files, still there, that earlier flows came from and that these paths do not cover."""
        sources = {self.source(entry) for entry in self.entries.values()}
        files = {file_of(source) for source in sources if not is_below(source, named)}
        return sorted(file for file in files if file)

    def is_edited(self, entry: manifest.Entry) -> bool:
        """Whether the flow or one of its own scripts holds somebody's work, which is to be kept."""
        folder = self.folder
        if self.force or not folder:
            return False
        return any(folder.digest(path) not in (None, self.hashes.get(path)) for path in own_files(entry))


def own_files(entry: manifest.Entry) -> list[str]:
    shared = set(entry.get("shared", ()))
    return [entry["flow"], *(path for path in entry["files"] if path not in shared)]


def is_below(path: str, roots: list[str]) -> bool:
    """Whether the path is one of these files, or lies in one of these folders or zip files."""
    return any(path == root or path.startswith(os.path.join(root, "")) for root in roots)


def file_of(source: str) -> str | None:
    """The file that holds a source: itself, or its zip file."""
    if os.path.isfile(source):
        return source
    return next((str(parent) for parent in Path(source).parents if parent.is_file()), None)
