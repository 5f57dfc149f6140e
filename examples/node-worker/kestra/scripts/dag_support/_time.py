"""Moments as Kestra writes them, and as task code expects them."""

from __future__ import annotations

import re
from datetime import datetime, timedelta, timezone, tzinfo
from typing import Any

UTC = timezone.utc
_ISO = re.compile(
    r"(\d{4})-?(\d\d)-?(\d\d)(?:[T ](\d\d)(?::?(\d\d)(?::?(\d\d)(?:[.,](\d+))?)?)?)?"
    r" ?(?:(Z)|([+-])(\d\d):?(\d\d)?)?(?:\[.*\])?"
)


def now() -> datetime:
    return datetime.now(UTC)


def zone(name: Any) -> tzinfo:
    if isinstance(name, tzinfo):
        return name
    if name in (None, "UTC", "utc"):
        return UTC
    if offset := re.fullmatch(r"(?:UTC)?([+-])(\d\d):(\d\d)", name):
        return timezone(int(f"{offset[1]}1") * timedelta(hours=int(offset[2]), minutes=int(offset[3])))
    from zoneinfo import ZoneInfo

    return ZoneInfo(name)


def parse(text: str, default: tzinfo = UTC) -> datetime:
    """ISO 8601 as Java writes it too: with `Z`, nine decimals or no seconds."""
    found = _ISO.fullmatch(text.strip())
    if not found:
        raise ValueError(f"{text!r} is not a date and time such as 2026-03-01T06:00:00Z")
    year, month, day, hour, minute, second = (int(part or 0) for part in found.groups()[:6])
    micro = int((found[7] or "").ljust(6, "0")[:6])
    where = UTC if found[8] else zone(f"{found[9]}{found[10]}:{found[11] or '00'}") if found[9] else default
    return datetime(year, month, day, hour, minute, second, micro, where)


def seconds(length: Any) -> float:
    return length.total_seconds() if isinstance(length, timedelta) else float(length)


def rich(moment: datetime | None) -> Any:
    """A pendulum object. Pendulum is installed only for tasks that use one, and the others get the plain datetime."""
    if moment is None:
        return None
    try:
        import pendulum
    except ModuleNotFoundError:
        return moment
    return pendulum.instance(moment)
