"""Arguments that name a template file, such as `sql/load.sql`."""

import os
from pathlib import Path, PurePosixPath

from airflow2kestra import credentials
from airflow2kestra.model.findings import Unsupported
from airflow2kestra.model.values import Value
from airflow2kestra.operators.job import Job


def find(job: Job, name: str) -> Path | None:
    """Where Airflow's loader finds the file: beside the DAG file, or in `template_searchpath`."""
    given = job.dag.options.get("template_searchpath") or []
    folders = [os.path.dirname(job.dag.file), *(given if isinstance(given, list | tuple) else [given])]
    parts = [part for part in name.split("/") if part not in ("", ".")]
    if ".." in parts or "\n" in name or len(name) > 255:
        return None
    for folder in folders:
        for candidate in _meanings(job, folder):
            if (path := candidate.joinpath(*parts)).is_file():
                return path
    return None


def _meanings(job: Job, folder: Value) -> list[Path]:
    """A search folder as it is and, since it may name where the project is deployed, its endings in the project."""
    if not isinstance(folder, str | PurePosixPath):
        return []
    parts, root = PurePosixPath(folder).parts, Path(job.source.project_root or os.path.dirname(job.dag.file))
    roots = (root, *map(Path, job.source.search_path[:1]))
    return [root / folder, *(base.joinpath(*parts[at:]) for at in range(1, len(parts) + 1) for base in roots)]


def read(job: Job, name: str) -> str | None:
    path = find(job, name)
    try:
        return path.read_text(encoding="utf-8-sig") if path else None
    except UnicodeDecodeError:
        raise Unsupported("template-file", f"The template file {name} is not UTF-8. Save it so.") from None


def text_of(job: Job, value: Value, endings: tuple[str, ...]) -> Value:
    """The text of the file that the value names, or else the value."""
    if not (isinstance(value, str) and endings and value.endswith(endings)):
        return value
    if (text := read(job, value)) is None:
        raise missing(value)
    return text


def missing(name: str) -> Unsupported:
    return Unsupported(
        "template-file",
        f"Airflow takes `{credentials.redact(name)[-120:]}` for the name of a template file, and there is none beside "
        "the DAG or in its template_searchpath. Add the file or, if this is a command, end it with a space.",
    )
