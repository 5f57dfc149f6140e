"""The logical date and data interval of a run, as Airflow's timetables give them."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime, timedelta, tzinfo
from datetime import timezone as fixed
from zoneinfo import ZoneInfo

from .cron import Cron


class Timetable:
    """A schedule of `crons`, of every so many `seconds`, or for `once`; with none of them, no schedule.

    With `intervals`, a run covers the time since the firing before it, and without, the `span` seconds up to its own.
    Its logical date is the start of what it covers. `timezone` is a zone's name or an offset such as "+09:00".
    `start` is the start date, as a datetime or ISO text. Results are in UTC.
    """

    def __init__(
        self,
        crons: Sequence[str] = (),
        seconds: float = 0,
        once: bool = False,
        intervals: bool = True,
        span: float = 0,
        timezone: str = "UTC",
        start: datetime | str | None = None,
    ) -> None:
        self.crons = [Cron(expression) for expression in crons]
        self.delta = timedelta(seconds=seconds)
        self.once = once
        self.intervals = intervals and bool(crons or seconds)
        self.span = timedelta(seconds=span)
        self.zone = _zone(timezone)
        self.start = None if start is None else _utc(datetime.fromisoformat(start) if isinstance(start, str) else start)

    def scheduled(self, fire_time: datetime) -> tuple[datetime, datetime, datetime]:
        """The logical date, and the interval's start and end, of the run that is due at `fire_time`."""
        end = self.start if self.once and self.start else _utc(fire_time)
        if not self.intervals:
            return end - self.span, end - self.span, end
        start = self.previous(end) or end
        return start, start, end

    def manual(self, logical_date: datetime) -> tuple[datetime, datetime]:
        """The interval of a run that was started by hand: the last whole one before its logical date."""
        end = _utc(logical_date)
        if not self.intervals:
            return end - self.span, end
        if self.crons:
            end = self.previous(end + timedelta(microseconds=1)) or end
        return self.previous(end) or end, end

    def previous(self, moment: datetime) -> datetime | None:
        """The last firing before `moment`, or None if the schedule does not repeat."""
        if self.crons:
            return max(self._step(cron, _utc(moment), -1) for cron in self.crons)
        return _utc(moment) - self.delta if self.delta else None

    def following(self, moment: datetime) -> datetime | None:
        """The first firing after `moment`, or None if the schedule does not repeat."""
        if self.crons:
            return min(self._step(cron, _utc(moment), 1) for cron in self.crons)
        return _utc(moment) + self.delta if self.delta else None

    def _step(self, cron: Cron, moment: datetime, direction: int) -> datetime:
        find = cron.after if direction > 0 else cron.before
        local = moment.astimezone(self.zone).replace(tzinfo=None)
        if len(cron.hours) == 24:  # such a cron steps by elapsed time, whatever the clocks do
            return moment + (find(local) - local)
        while True:
            local = find(local)
            # A time that the clocks skip runs after the gap, and one that they repeat runs the second time.
            found = max(_utc(local.replace(tzinfo=self.zone, fold=fold)) for fold in (0, 1))
            if (found - moment) * direction > timedelta(0):
                return found


def _zone(name: str) -> tzinfo:
    if name == "UTC":  # needs no zone database
        return fixed.utc
    return (datetime.strptime(name, "%z").tzinfo or fixed.utc) if name[0] in "+-" else ZoneInfo(name)


def _utc(moment: datetime) -> datetime:
    """A plain datetime in UTC, also for a naive or a pendulum one."""
    if type(moment) is datetime and moment.tzinfo is fixed.utc:
        return moment
    plain = datetime(*moment.timetuple()[:6], moment.microsecond, fixed.utc)
    return plain - (moment.utcoffset() or timedelta(0))
