"""What a deferring operator waits for. There is no triggerer: the task's own process runs the trigger."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from . import _time
from .logs import LoggingMixin


@dataclass
class TriggerEvent:
    payload: Any


class BaseTrigger(LoggingMixin):
    def __init__(self, **kwargs: Any) -> None:
        super().__init__()

    async def cleanup(self) -> None:
        """Called when the waiting has ended."""


class DateTimeTrigger(BaseTrigger):
    def __init__(self, moment: datetime, *, end_from_trigger: bool = False) -> None:
        super().__init__()
        self.moment = moment

    async def run(self) -> AsyncIterator[TriggerEvent]:
        await asyncio.sleep((self.moment - _time.now()).total_seconds())
        yield TriggerEvent(self.moment)


class TimeDeltaTrigger(DateTimeTrigger):
    def __init__(self, delta: timedelta, *, end_from_trigger: bool = False) -> None:
        super().__init__(_time.now() + delta)
