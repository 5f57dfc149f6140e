"""Branches that go by the clock, or by the run's date."""

from __future__ import annotations

from datetime import datetime, time, timedelta
from typing import Any

from .. import _time
from ..weekday import _days
from .branch import BaseBranchOperator


class LatestOnlyOperator(BaseBranchOperator):
    """Skips its children in a scheduled run once the next run is due."""

    def choose_branch(self, context: Any) -> list[str]:
        run, timetable = context["dag_run"], self.dag.timetable
        due = timetable.following(run.data_interval_end) if timetable and run.run_type == "scheduled" else None
        return [] if due and not run.data_interval_end < _time.now() <= due else sorted(self.downstream_task_ids)


class _ByDate(BaseBranchOperator):
    def __init__(
        self,
        *,
        follow_task_ids_if_true: Any,
        follow_task_ids_if_false: Any,
        use_task_logical_date: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.follow_task_ids_if_true = follow_task_ids_if_true
        self.follow_task_ids_if_false = follow_task_ids_if_false
        self.use_task_logical_date = use_task_logical_date

    def _holds(self, moment: datetime) -> bool:
        raise NotImplementedError

    def choose_branch(self, context: Any) -> Any:
        run = context["dag_run"]
        moment = (run.logical_date or run.run_after) if self.use_task_logical_date else _time.now()
        return self.follow_task_ids_if_true if self._holds(moment) else self.follow_task_ids_if_false


class BranchDateTimeOperator(_ByDate):
    def __init__(
        self, *, target_lower: Any, target_upper: Any, use_task_execution_date: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.target_lower, self.target_upper = target_lower, target_upper
        self.use_task_logical_date |= use_task_execution_date

    def _holds(self, moment: datetime) -> bool:
        def bound(target: Any) -> Any:
            # As on Airflow, a time of day is in the DAG's zone but on the day that it is in UTC.
            whole = datetime.combine(moment.date(), target) if isinstance(target, time) else target
            return whole and (whole if whole.tzinfo else whole.replace(tzinfo=self.dag.timezone))

        lower, upper = bound(self.target_lower), bound(self.target_upper)
        by_time = isinstance(self.target_lower, time) or isinstance(self.target_upper, time)
        if by_time and lower and upper and upper < lower:
            upper += timedelta(days=1)
        return bool((lower or moment) <= moment <= (upper or moment))


class BranchDayOfWeekOperator(_ByDate):
    def __init__(self, *, week_day: Any, use_task_execution_day: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.week_day = week_day
        self.use_task_logical_date |= use_task_execution_day

    def _holds(self, moment: datetime) -> bool:
        day = moment if self.use_task_logical_date else moment.astimezone(self.dag.timezone)
        return day.isoweekday() in _days(self.week_day)
