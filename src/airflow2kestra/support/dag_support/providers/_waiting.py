"""Following a job that runs elsewhere."""

from __future__ import annotations

import logging
import time
from collections.abc import Container
from typing import Any, Callable

from ..exceptions import AirflowException


class WaitedTooLong(AirflowException):
    """The job had not ended by the last look."""


def wait_for(
    what: str,
    state_of: Callable[[], Any],
    ends: Container[Any],
    interval: float,
    attempts: int | None = None,
    timeout: float | None = None,
) -> Any:
    """Ask for a job's state until it is one of `ends`, and return it."""
    started, before, attempt = time.monotonic(), None, 0
    while True:
        attempt += 1
        if (state := state_of()) != before:
            logging.getLogger("airflow.task").info("%s is %s", what, before := state)
        if state in ends:
            return state
        if (attempts and attempt >= int(attempts)) or (timeout and time.monotonic() - started >= timeout):
            raise WaitedTooLong(f"{what} is still {state} after {time.monotonic() - started:.0f} seconds")
        time.sleep(float(interval))
