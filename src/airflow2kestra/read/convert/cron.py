"""The check that Airflow makes of a cron expression."""

import re

PRESETS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@quarterly": "0 0 1 */3 *",
    "@yearly": "0 0 1 1 *",
}
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
_FIELDS: tuple[tuple[str, int, int, tuple[str, ...]], ...] = (
    ("minute", 0, 59, ()),
    ("hour", 0, 23, ()),
    ("day of the month", 1, 31, ("l",)),
    ("month", 1, 12, _MONTHS),
    ("day of the week", 0, 7, _DAYS),
    ("second", 0, 59, ()),
    ("year", 1970, 2099, ()),
)


def cron_fault(text: str) -> str | None:
    if text in PRESETS or text in ("@annually", "@midnight"):
        return None
    fields = text.lower().split()
    if not 5 <= len(fields) <= 7:
        return "it is no preset, and does not have five fields"
    for field, (name, low, high, words) in zip(fields, _FIELDS, strict=False):
        for part in field.split(","):
            if name.startswith("day"):
                part = re.sub(r"^\?$", "*", re.sub(r"#[1-5]$|^l(?=\d)|(?<=\d)w$|^w(?=\d)", "", part))
            match = re.fullmatch(r"(?:\*|(\w+)(?:-(\w+))?)(?:/0*[1-9]\d*)?", part)
            ends = [end for end in match.groups() if end] if match else []
            if not match or not all(end in words or (end.isdecimal() and low <= int(end) <= high) for end in ends):
                return f"{field!r} is not a valid {name}"
    return None
