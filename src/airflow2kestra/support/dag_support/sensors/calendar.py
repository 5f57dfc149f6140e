"""Waiting for a moment, or for a day."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime, time, timedelta
from typing import Any

from .. import _time, timezone
from ..weekday import _days
from .base import BaseSensorOperator


class _MomentSensor(BaseSensorOperator):
    _moment: datetime | None = None

    def __init__(
        self,
        *args: Any,
        deferrable: bool = False,
        start_from_trigger: bool = False,
        end_from_trigger: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(*args, **kwargs)
        if deferrable:
            self.timeout = float("inf")  # the triggerer waits for a moment however far off it is

    def _target(self, context: Any) -> datetime:
        raise NotImplementedError

    def poke(self, context: Any) -> bool:
        self._moment = self._moment or self._target(context)
        self.log.info("Waiting until %s", self._moment)
        return _time.now() > self._moment

    def _pause(self, started: datetime, elapsed: float) -> float:
        left = (self._moment - _time.now()).total_seconds() + 0.1 if self._moment else float("inf")
        return max(0, min(left, super()._pause(started, elapsed)))


class DateTimeSensor(_MomentSensor):
    template_fields: Sequence[str] = ("target_time",)

    def __init__(self, *, target_time: str | datetime, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.target_time = target_time

    def _target(self, context: Any) -> datetime:
        moment: datetime = timezone.parse(str(self.target_time))
        return moment


class TimeSensor(_MomentSensor):
    """Waits for a time of day in the DAG's zone, on the day on which the waiting began."""

    def __init__(self, *, target_time: time, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.target_time = target_time

    def _target(self, context: Any) -> datetime:
        today = (self._started or _time.now()).astimezone(self.dag.timezone).date()
        return datetime.combine(today, self.target_time, self.dag.timezone)


class TimeDeltaSensor(_MomentSensor):
    """Waits until `delta` after the end of the run's interval."""

    def __init__(self, *, delta: timedelta, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.delta = delta

    def _target(self, context: Any) -> datetime:
        end: datetime = context["dag_run"].data_interval_end or context["dag_run"].run_after
        return end + self.delta


class WaitSensor(_MomentSensor):
    """Waits for a length of time, or for a number of minutes."""

    template_fields: Sequence[str] = ("time_to_wait",)

    def __init__(self, time_to_wait: Any, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "deferrable": True})
        self.time_to_wait = time_to_wait

    def _target(self, context: Any) -> datetime:
        length = self.time_to_wait
        return (self._started or _time.now()) + (
            length if isinstance(length, timedelta) else timedelta(minutes=int(length))
        )


class DateTimeSensorAsync(DateTimeSensor):
    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "deferrable": True})


class TimeSensorAsync(TimeSensor):
    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "deferrable": True})


class TimeDeltaSensorAsync(TimeDeltaSensor):
    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "deferrable": True})


class DayOfWeekSensor(BaseSensorOperator):
    """Days are those of UTC."""

    def __init__(
        self, *, week_day: Any, use_task_logical_date: bool = False, use_task_execution_day: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.week_day = week_day
        self.use_task_logical_date = use_task_logical_date or use_task_execution_day

    def poke(self, context: Any) -> bool:
        run = context["dag_run"]
        moment = (run.logical_date or run.run_after) if self.use_task_logical_date else _time.now()
        return moment.isoweekday() in _days(self.week_day)
