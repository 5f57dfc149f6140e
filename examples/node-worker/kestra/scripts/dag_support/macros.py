"""What templates know as `macros`."""

from __future__ import annotations

import importlib
from datetime import datetime, timedelta
from typing import Any

# Imported on first use: two of them are not in the standard library.
_MODULES = ("dateutil", "json", "time", "uuid", "yaml")


def __dir__() -> list[str]:
    return [*globals(), *_MODULES, "random"]


def __getattr__(name: str) -> Any:
    if name == "random":
        return importlib.import_module("random").random
    if name not in _MODULES:
        raise AttributeError(f"macros has no {name!r}")
    if name == "dateutil":
        for part in ("parser", "relativedelta", "rrule", "tz"):
            importlib.import_module(f"dateutil.{part}")
    return importlib.import_module(name)


def ds_add(ds: Any, days: int) -> str:
    return (datetime.strptime(str(ds), "%Y-%m-%d") + timedelta(days)).strftime("%Y-%m-%d") if days else str(ds)


def ds_format(ds: Any, input_format: str, output_format: str) -> str:
    return datetime.strptime(str(ds), input_format).strftime(output_format)


def ds_format_locale(ds: Any, input_format: str, output_format: str, locale: Any = None) -> str:
    from babel.dates import format_datetime

    return str(format_datetime(datetime.strptime(str(ds), input_format), output_format, locale=locale or "en_US"))


def datetime_diff_for_humans(dt: Any, since: Any = None) -> str:
    import pendulum

    return str(pendulum.instance(dt).diff_for_humans(since))


vars(ds_format_locale)["requires"] = ("babel",)
vars(datetime_diff_for_humans)["requires"] = ("pendulum",)
