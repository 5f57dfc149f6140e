"""Running a command with its output in the task's log."""

from __future__ import annotations

import os
import signal
import subprocess
from contextlib import nullcontext, suppress
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from .. import _kestra
from ..logs import LoggingMixin


class SubprocessResult(NamedTuple):
    exit_code: int
    output: str


class SubprocessHook(LoggingMixin):
    sub_process: Any = None

    def run_command(
        self, command: list[str], env: Any = None, output_encoding: str = "utf-8", cwd: str | None = None
    ) -> SubprocessResult:
        """Run in `cwd` or an empty folder. The result holds the last line of stdout and stderr together."""
        last = ""
        with nullcontext(cwd) if cwd else TemporaryDirectory(prefix="airflowtmp") as folder:
            self.sub_process = subprocess.Popen(
                command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, cwd=folder, env=env, start_new_session=True
            )
            try:
                for line in self.sub_process.stdout:
                    last = line.decode(output_encoding, "backslashreplace").rstrip()
                    _kestra.show(last)
                return SubprocessResult(self.sub_process.wait(), last)
            except BaseException:
                self.send_sigterm()
                raise
            finally:
                self.sub_process.stdout.close()
                self.sub_process = None

    def send_sigterm(self) -> None:
        if self.sub_process:
            with suppress(ProcessLookupError):
                os.killpg(self.sub_process.pid, signal.SIGTERM)
