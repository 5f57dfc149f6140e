"""The runs that a DAG's timetable makes. Times are seconds since 1970."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

import pendulum
from airflow.timetables.base import DataInterval, TimeRestriction

DAY = 86400
_MOST_IN_A_YEAR = 9000  # an hourly schedule is followed through the whole year
_MOST_AT_A_DATE = 250


def instant(seconds: float) -> Any:
    return pendulum.from_timestamp(seconds)


def row(info: Any) -> list[float]:
    """The fire time, and the start and end of the data interval."""
    return [moment.timestamp() for moment in (info.run_after, *(info.data_interval or [info.run_after] * 2))]


class Schedule:
    def __init__(self, dag: Any) -> None:
        self.table = _core(dag.timetable)
        self.now = pendulum.now().timestamp()
        tasks = dag.tasks
        starts = [_plain(item.start_date) for item in (dag, *tasks) if item.start_date]
        ends = [_plain(item.end_date) for item in (dag, *tasks) if item.end_date]
        if not all(task.end_date for task in tasks):
            ends = [_plain(dag.end_date)] if dag.end_date else []
        self.limits = TimeRestriction(min(starts, default=None), max(ends, default=None), dag.catchup)
        delta = getattr(self.table, "_delta", None)
        self.period = delta.total_seconds() if isinstance(delta, timedelta) else None
        # Such a schedule counts from its first run, so Airflow is asked when that is.
        self.first = self._next(None, self.limits._replace(latest=None)) if delta else None

    @property
    def floating(self) -> bool:
        """Whether the times depend on the moment at which the DAG was first loaded."""
        return bool(self.first and self.first.run_after.microsecond)

    def runs(self, since: float, bounded: bool) -> Iterator[Any]:
        """Those that fire at `since` or later. Unless `bounded`, the start and end dates do not count."""
        start = self.limits.earliest.timestamp() if bounded and self.limits.earliest else None
        if "Once" in type(self.table).__name__:  # it fires at whatever start it is given
            info = self._next(None, self.limits)
            yield from [info] if info and info.run_after.timestamp() >= since else []
            return
        limits = TimeRestriction(None, self.limits.latest if bounded else None, True)
        for days in (0, 0.05, 1, 8, 63, 740):
            earliest = since - days * DAY
            if self.first:
                origin = row(self.first)[1]
                earliest = earliest - (earliest - origin) % self.period if self.period else origin
            at_start = start is not None and earliest <= start
            if start is not None and at_start:
                earliest = row(self.first)[1] if self.first and start > self.now else start
            limits = limits._replace(earliest=instant(earliest))
            info = self._next(None, limits)
            if at_start or (info and info.run_after.timestamp() <= since):
                break
        while info:
            if info.run_after.timestamp() >= since:
                yield info
            last, info = info, self._next(info.data_interval, limits)
            if info and info.run_after <= last.run_after:
                raise ValueError(f"the timetable does not get past {last.run_after}")

    def windows(self, now: float, dates: list[float]) -> list[dict[str, Any]]:
        """The runs of the coming year, and those around each date, the start and the end that it leaves out."""
        found = [self._window(now, now + 366 * DAY, _MOST_IN_A_YEAR)]
        bounds = [moment.timestamp() for moment in self.limits[:2] if moment]
        runs = found[0]["runs"] or [row(info) for info in itertools.islice(self.runs(now, False), 50)]
        gap = (runs[-1][0] - runs[0][0]) / (len(runs) - 1) if len(runs) > 1 else 366 * DAY
        reach = min(max(2 * DAY, 2 * gap), gap * _MOST_AT_A_DATE / 2)
        for date in sorted({*dates, *bounds}):
            if date >= now and date + reach > found[0]["to"]:
                found.append(self._window(max(now, date - reach), date + reach, 4 * _MOST_AT_A_DATE))
        return found

    def manual(self, logical: float) -> Any:
        return self.table.infer_manual_data_interval(run_after=instant(logical))

    def _window(self, low: float, high: float, most: int) -> dict[str, Any]:
        within = itertools.takewhile(lambda info: info.run_after.timestamp() <= high, self.runs(low, True))
        runs = [row(info) for info in itertools.islice(within, most)]
        return {"from": low, "to": runs[-1][0] if len(runs) == most else high, "runs": runs}

    def _next(self, last: DataInterval | None, limits: TimeRestriction) -> Any:
        return self.table.next_dagrun_info(last_automated_data_interval=last, restriction=limits)


def _plain(moment: datetime) -> Any:
    return pendulum.instance(moment).in_timezone("UTC")


def _core(timetable: Any) -> Any:
    """From Airflow 3.2 on, a DAG holds only the description of its timetable."""
    if hasattr(timetable, "next_dagrun_info"):
        return timetable
    from airflow.serialization.encoders import coerce_to_core_timetable

    return coerce_to_core_timetable(timetable)
