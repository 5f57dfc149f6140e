"""What a run is asked for, and what it gives. Importing this does not import the compiler."""

import os
from collections.abc import Sequence
from dataclasses import field
from datetime import UTC, datetime

from airflow2kestra.errors import UsageError
from airflow2kestra.model.flow import Options
from airflow2kestra.model.records import record
from airflow2kestra.pipeline.settings import validated
from airflow2kestra.read import ReadOptions
from airflow2kestra.write.folder import Changes
from airflow2kestra.write.manifest import Entry, Manifest

DEFAULT_FOLDER = "kestra-migrate"
PathName = str | os.PathLike[str]


@record()
class Migration:
    """What a run gave. `manifest` is migration.json, which covers the whole folder; `flows` and `errors` are those of
    the paths that this run was given. Source paths in them are relative to `root`. `files_read` counts the DAG files
    that were not taken from the cache."""

    output: str
    root: str
    manifest: Manifest
    flows: list[Entry]
    errors: list[dict[str, str]]
    files_read: int
    changes: Changes = field(default_factory=Changes)


class Request:
    def __init__(
        self,
        paths: Sequence[PathName],
        output: PathName | None,
        options: Options | None,
        read: ReadOptions | None,
        at: datetime | None,
    ) -> None:
        if not paths or isinstance(paths, str):
            raise UsageError("give a list of DAG files or folders")
        self.named = list(dict.fromkeys(map(os.path.realpath, paths)))
        self.options, self.read = validated(options or Options()), read or ReadOptions()
        self.at = at and (at if at.tzinfo else at.replace(tzinfo=UTC)).replace(microsecond=0)
        first = next(filter(os.path.exists, self.named), self.named[0])
        beside = first if os.path.isdir(first) else os.path.dirname(first)
        self.output = os.path.realpath(output or os.path.join(beside, DEFAULT_FOLDER))
        if os.path.exists(self.output) and not os.path.isdir(self.output):
            raise UsageError(f"{output or self.output} is a file: give a folder for the output")
