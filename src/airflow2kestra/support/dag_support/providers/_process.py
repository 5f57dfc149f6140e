"""Running a program of the host."""

from __future__ import annotations

import logging
import subprocess
from collections.abc import Sequence
from typing import Any

from ..exceptions import AirflowException


def run_program(command: Sequence[Any], **options: Any) -> str:
    """Log the program's output as it comes, and return it. The arguments are not logged: they may hold a password."""
    lines = []
    merged = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8", "errors": "replace"}
    with subprocess.Popen(list(map(str, command)), **merged, **options) as process:  # type: ignore[call-overload]
        try:
            for line in process.stdout:
                logging.getLogger("airflow.task").info("%s", line.rstrip())
                lines.append(line)
        except BaseException:
            process.kill()
            raise
    if process.returncode:
        raise AirflowException(f"{command[0]} ended with exit code {process.returncode}")
    return "".join(lines)
