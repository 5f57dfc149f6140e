"""Reads DAG files by running them, each in a guarded child process, against a recording stand-in for Airflow."""

import os
from collections.abc import Iterable, Iterator

from airflow2kestra.errors import UserError
from airflow2kestra.model.dag import SourceFile
from airflow2kestra.read.find.discover import discover
from airflow2kestra.read.options import DagFile, Project, ReadOptions, add_read_arguments, read_options

__all__ = [
    "DagFile",
    "ReadOptions",
    "add_read_arguments",
    "discover",
    "preload",
    "read_file",
    "read_files",
    "read_options",
]

Readable = DagFile | str | os.PathLike[str]
_PRELOADED = ("pendulum", "yaml", "logging", "dateutil.relativedelta")


def read_file(file: Readable, options: ReadOptions | None = None) -> SourceFile:
    """Never raises for a bad file: its `error` says what is wrong."""
    return next(read_files([file], options))


def read_files(files: Iterable[Readable], options: ReadOptions | None = None) -> Iterator[SourceFile]:
    """Reads on every core, and yields in the order given."""
    if not hasattr(os, "fork"):
        raise UserError("reading DAGs needs Linux or macOS, as Airflow does; on Windows, use WSL")
    from airflow2kestra.read.child import Job, run_jobs
    from airflow2kestra.read.find.project import project_of
    from airflow2kestra.read.parse.run import Outcome

    options = options or ReadOptions()
    dag_files = [file if isinstance(file, DagFile) else DagFile(os.path.abspath(file)) for file in files]

    def jobs() -> Iterator[Job]:
        for file in dag_files:
            if problem := file.error or _problem(file.path, options):
                yield Job(file.path, None, Outcome(f"{file.path}: {problem}"))
            else:
                yield Job(file.path, project_of(file, options))

    if len(dag_files) > 2:
        preload()
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for file, job in zip(dag_files, run_jobs(jobs(), options, cores), strict=True):
        assert job.outcome
        source = SourceFile(file.path, job.outcome.error, job.outcome.dags, archive=file.archive)
        source.search_path, source.modules = job.outcome.search_path, job.outcome.modules
        source.data_files, source.parse_effects = job.outcome.data_files, job.outcome.effects
        source.stubbed = job.outcome.stubbed
        if job.project:
            _add_project(source, job.project)
        if not source.dags and not source.error and file.found_in is None:
            source.error = _no_dag(source)
        yield source


def preload() -> None:
    """Imports once what many DAG files would each import. Call it before making a pool of workers that read."""
    for name in (*_PRELOADED, "airflow2kestra.read.child", "airflow2kestra.read.find.project"):
        __import__(name)


def _problem(path: str, options: ReadOptions) -> str | None:
    if not os.path.isfile(path):
        return "not a file" if os.path.exists(path) else "no such file or folder"
    if not os.access(path, os.R_OK):
        return "no permission to read it"
    if os.path.getsize(path) > options.file_size:
        return f"the file is larger than the limit of {options.file_size:,} bytes"
    return None


def _add_project(source: SourceFile, project: Project) -> None:
    source.airflow, source.airflow_reason = project.airflow, project.airflow_reason
    source.project_root = project.home
    source.requirements, source.requirements_file = project.requirements, project.requirements_file


def _no_dag(source: SourceFile) -> str:
    message = (
        f"{source.path}: the file defines no DAG (a @dag function must be called, and a DAG left at the top level)"
    )
    if source.stubbed:
        message += f". These packages were not run: {', '.join(source.stubbed)}; if one is yours, use --python-path"
    return message
