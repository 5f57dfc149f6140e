"""`migrate` and `assess` as functions."""

import os
from collections.abc import Sequence
from contextlib import nullcontext
from datetime import datetime
from typing import TYPE_CHECKING

from airflow2kestra.model.flow import Options
from airflow2kestra.pipeline import pool
from airflow2kestra.pipeline.request import DEFAULT_FOLDER, Migration, PathName, Request
from airflow2kestra.read import ReadOptions, read_file

if TYPE_CHECKING:
    from airflow2kestra.pipeline.run import Run

__all__ = ["DEFAULT_FOLDER", "Migration", "assess", "migrate"]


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
    return _start(Request(paths, output, options, read, at)).migrate(force)


def assess(
    paths: Sequence[PathName],
    output: PathName | None = None,
    options: Options | None = None,
    read: ReadOptions | None = None,
    force: bool = False,
    at: datetime | None = None,
) -> Migration:
    """As `migrate`, but it writes only the report."""
    return _start(Request(paths, output, options, read, at)).assess(force)


def _start(request: Request) -> "Run":
    """Importing the compiler takes longer than reading a file, so a single file is read meanwhile."""
    path, *more = request.named
    single = not more and path.endswith(".py") and os.path.isfile(path) and hasattr(os, "fork")
    with pool.meanwhile(lambda: read_file(path, request.read)) if single else nullcontext(lambda: None) as parsed:
        from airflow2kestra.pipeline.run import Run

        return Run(request, parsed())
