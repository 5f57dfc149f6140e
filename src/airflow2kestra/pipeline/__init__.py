"""`migrate` and `assess` as functions."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from airflow2kestra.errors import UsageError, UserError
from airflow2kestra.model.flow import Options
from airflow2kestra.pipeline import assemble
from airflow2kestra.pipeline.build import Build, Built
from airflow2kestra.pipeline.earlier import Earlier
from airflow2kestra.pipeline.settings import validated
from airflow2kestra.read import ReadOptions
from airflow2kestra.write import manifest as manifests
from airflow2kestra.write.folder import Changes, Update
from airflow2kestra.write.manifest import Entry, Manifest
from airflow2kestra.write.transaction import Folder

__all__ = ["DEFAULT_FOLDER", "Migration", "assess", "migrate"]

DEFAULT_FOLDER = "kestra-migrate"
PathName = str | os.PathLike[str]


@dataclass(slots=True)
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


def migrate(
    paths: Sequence[PathName],
    output: PathName | None = None,
    options: Options | None = None,
    read: ReadOptions | None = None,
    force: bool = False,
    at: datetime | None = None,
) -> Migration:
    """Writes the flows of these files and folders, migration.json and the report.

    A file that cannot be read is listed in `errors`. Edited files are kept unless `force` is given. `at` is the planned
    moment of the switch, from which the report reckons fire times. Where there is no flow, nothing is written.
    """
    run = _Run(paths, output, options, read, at)
    while True:
        earlier = Earlier(run.folder, force)
        built = run.build(earlier)
        if not built.converted and not earlier.entries:
            return run.result(built, earlier, {})
        os.makedirs(run.output, exist_ok=True)
        with run.folder.locked():
            if run.folder.read(manifests.NAME) != earlier.content:
                continue  # another run wrote here meanwhile
            update = Update(run.folder, earlier.hashes, force)
            kept = assemble.put_flows(built, earlier, update)
            migration = run.result(built, earlier, kept)
            migration.manifest["hashes"] = dict(sorted(update.hashes.items()))
            assemble.put_report(built, migration.manifest, kept.values(), update, run.at)
            migration.changes = update.commit({manifests.NAME: manifests.dumps(migration.manifest)})
            return migration


def assess(
    paths: Sequence[PathName],
    output: PathName | None = None,
    options: Options | None = None,
    read: ReadOptions | None = None,
    force: bool = False,
    at: datetime | None = None,
) -> Migration:
    """As `migrate`, but it writes only the report."""
    run, earlier = _Run(paths, output, options, read, at), Earlier(None)
    built = run.build(earlier)
    migration = run.result(built, earlier, {})
    if built.converted:
        os.makedirs(run.output, exist_ok=True)
        with run.folder.locked():
            update = Update(run.folder, {}, force)
            assemble.put_report(built, migration.manifest, [], update, run.at)
            migration.changes = update.commit({})
    return migration


class _Run:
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
        self.folder = Folder(self.output)

    def build(self, earlier: Earlier) -> Built:
        built = Build(self.named, self.output, earlier, self.options, self.read).run()
        if not built.converted and not built.errors:
            raise UserError(f"no DAG was found in {', '.join(map(os.path.relpath, self.named))}")
        if built.carried and (namespace := earlier.manifest["namespace"]) != self.options.namespace:
            raise UserError(
                f"{os.path.relpath(self.output)} holds flows of namespace {namespace} that this run does not replace. "
                f"Give -n {namespace}, or name their DAGs too, or choose another folder with -o"
            )
        return built

    def result(self, built: Built, earlier: Earlier, kept: dict[str, Entry]) -> Migration:
        manifest = assemble.manifest_of(built, earlier, kept, self.named, self.options, self.read)
        manifest["root"] = os.path.relpath(built.paths.root, self.output)
        made = built.named & built.converted.keys()
        flows = [entry for entry in manifest["flows"] if entry["dag_id"] in made]
        errors = [{"file": built.paths.relative(path), "message": why} for path, why in sorted(built.errors)]
        return Migration(self.output, built.paths.root, manifest, flows, errors, built.read)
