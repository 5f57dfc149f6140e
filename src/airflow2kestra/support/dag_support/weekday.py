"""Days of the week, numbered as `isoweekday` numbers them."""

from __future__ import annotations

from enum import IntEnum
from typing import Any


class WeekDay(IntEnum):
    MONDAY = 1
    TUESDAY = 2
    WEDNESDAY = 3
    THURSDAY = 4
    FRIDAY = 5
    SATURDAY = 6
    SUNDAY = 7


def _days(week_day: Any) -> set[WeekDay]:
    """One day or several, each a WeekDay or an English name."""
    given = [week_day] if isinstance(week_day, (str, int)) else week_day
    try:
        return {WeekDay[day.upper()] if isinstance(day, str) else WeekDay(day) for day in given}
    except KeyError as error:
        raise AttributeError(f"Invalid week day: {error}") from None
