"""Puts what was built together with what the folder held: the files, migration.json and the report."""

import os
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from airflow2kestra import __version__
from airflow2kestra.credentials import redact
from airflow2kestra.errors import UserError
from airflow2kestra.model.findings import worst
from airflow2kestra.model.flow import Options
from airflow2kestra.pipeline import settings, waves
from airflow2kestra.pipeline.build import Built
from airflow2kestra.pipeline.convert import source_text
from airflow2kestra.pipeline.earlier import Earlier, file_of, is_below, own_files
from airflow2kestra.read import ReadOptions
from airflow2kestra.report.html import html, source_files
from airflow2kestra.report.markdown import markdown
from airflow2kestra.write.entry import rebased, with_edits
from airflow2kestra.write.folder import Update
from airflow2kestra.write.manifest import FORMAT, Entry, Manifest

PAGE, TWIN = "report.html", "report.md"


def outputs(built: Built) -> dict[str, str | bytes]:
    """Every generated file by its path."""
    files = dict(built.shared)
    for dag, item in built.converted.items():
        for path, content in item.files.items():
            if files.setdefault(path, content) != content:
                raise UserError(f"DAG {dag!r} and another need different files at {path}: migrate them apart")
    return files


def put_flows(built: Built, earlier: Earlier, update: Update) -> dict[str, Entry]:
    """Puts the files, and gives the entries that are not just as the compiler made them."""
    folder, files = update.folder, outputs(built)
    before = earlier.entries
    if earlier.paths.root != built.paths.root:
        before = {dag: rebased(entry, earlier.paths, built.paths) for dag, entry in before.items()}
    entries = {dag: before[dag] for dag in built.carried}
    for dag, entry in entries.items():
        if entry["flow"] in files:
            raise UserError(f"{entry['flow']} is the flow of DAG {dag!r} already: choose another folder with -o")
    for path, content in files.items():
        update.put(path, content)
    for dag, item in built.converted.items():
        if dag in before and (edited := list(filter(update.edited, own_files(before[dag])))):
            entry = with_edits(item.entry, before[dag], lambda path: folder.read(path) is not None)
            entries[dag] = entry | {"edited": edited}
    for entry in entries.values():
        update.retain([entry["flow"], *entry["files"]])
    # An edited flow whose DAG has gone is of no use without its scripts.
    gone = [own_files(entry) for dag, entry in before.items() if dag not in entries and dag not in built.converted]
    update.remove_stale({path for paths in gone if any(map(update.edited, paths)) for path in paths})
    return entries


def manifest_of(
    built: Built, earlier: Earlier, kept: dict[str, Entry], named: list[str], options: Options, read: ReadOptions
) -> Manifest:
    """migration.json, but for `root` and `hashes`, which depend on the folder."""
    paths, mark = built.paths, settings.settings_digest(options, read)
    entries: dict[str, Entry] = {
        dag: kept.get(dag, item.entry) | {"settings": mark} for dag, item in built.converted.items()
    }
    for dag in built.duplicates.keys() & entries.keys():
        entries[dag] = _with_duplicates(entries[dag], map(paths.relative, built.duplicates[dag]), built.lines[dag])
    entries = dict(sorted((kept | entries).items()))
    plan = waves.plan({dag: [link["dag_id"] for link in entry.get("links") or []] for dag, entry in entries.items()})
    wave_of = {dag: wave["number"] for wave in plan for dag in wave["dags"]}

    notes = dict(earlier.manifest.get("notes", {}))
    notes |= {code: paths.within(text) for item in built.converted.values() for code, text in item.flow.notes.items()}
    noted = {code for entry in entries.values() for code in entry.get("notes", ())}
    before = [(earlier.paths.absolute(item["file"]), item["message"]) for item in earlier.manifest.get("errors", ())]
    errors = built.errors + [(path, why) for path, why in before if not is_below(path, named) and file_of(path)]
    return {
        "format": FORMAT,
        "namespace": options.namespace,
        "version": __version__,
        "root": ".",
        "options": settings.options_record(options, paths),
        "read": settings.read_record(read, paths),
        "notes": {code: notes[code] for code in sorted(noted & notes.keys())},
        "errors": [{"file": paths.relative(path), "message": why} for path, why in sorted(errors)],
        "waves": plan,
        "flows": [entry | {"wave": wave_of[dag]} for dag, entry in entries.items()],
    }


def put_report(built: Built, manifest: Manifest, kept: Iterable[Entry], update: Update, at: datetime | None) -> None:
    """Flows that were edited or carried over are shown as the folder holds them."""
    sources = {name: text for item in built.converted.values() for name, text in item.sources.items()}
    files = {path: content for item in built.converted.values() for path, content in item.files.items()}
    for entry in kept:
        for name in set(source_files(entry)) - sources.keys():
            if name.endswith(".py") and (text := source_text(built.paths.absolute(name))) is not None:
                sources[name] = text
        for path in own_files(entry):
            if (path not in files or update.edited(path)) and (content := update.folder.read(path)) is not None:
                files[path] = content if b"\0" in content else redact(content.decode("utf-8-sig", "replace"))
    clocks = {dag: item.clock for dag, item in built.converted.items() if item.clock}
    shown = [os.path.dirname(entry["source"]) for entry in manifest["flows"]]
    alone = len({entry["source"] for entry in manifest["flows"]}) == 1
    title = manifest["flows"][0]["source"] if alone else f"{os.path.commonpath(shown or ['']) or '.'}/"
    page = html(manifest, sources, files, clocks, title=title, at=at, earlier=update.folder.read(PAGE))
    update.put_sealed(PAGE, page)
    update.put_sealed(TWIN, markdown(manifest))


def _with_duplicates(entry: Entry, others: Iterable[str], line: int) -> Entry:
    message = f"{', '.join(others)} has a DAG with this id too. This one was migrated; check that Airflow runs it."
    finding: dict[str, Any] = {"code": "duplicate-dag-id", "grade": "review", "task": None}
    finding |= {"file": entry["source"], "line": line, "message": message}
    return entry | {"findings": [*entry["findings"], finding], "grade": worst([entry["grade"], "review"])}
