"""Airflow's settings, as far as the task's environment has them: `AIRFLOW__SECTION__KEY`."""

from __future__ import annotations

import os
from typing import Any

from .exceptions import AirflowConfigException

__all__ = ["conf"]

_UNSET: Any = object()
_DEFAULTS = {
    ("core", "default_timezone"): "utc",
    ("core", "enable_xcom_pickling"): "False",
    ("core", "security"): "",
    ("core", "max_map_length"): "1024",
    ("core", "unit_test_mode"): "False",
    ("logging", "logging_level"): "INFO",
    ("operators", "default_deferrable"): "False",
    ("sensors", "default_timeout"): "604800",
}


def _boolean(text: str) -> bool:
    if text.strip().lower() not in ("t", "true", "1", "f", "false", "0"):
        raise AirflowConfigException(f"{text!r} is neither true nor false")
    return text.strip().lower() in ("t", "true", "1")


class _Settings:
    def _read(self, section: str, key: str, fallback: Any, convert: Any) -> Any:
        name = f"AIRFLOW__{section.replace('.', '_').upper()}__{key.upper()}"
        text = os.environ.get(name, _DEFAULTS.get((section.lower(), key.lower())))
        if text is None and fallback is _UNSET:
            raise AirflowConfigException(f"The setting [{section}] {key} is not set. Put {name} in the task's `env`.")
        return fallback if text is None else convert(text)

    def get(self, section: str, key: str, fallback: Any = _UNSET) -> Any:
        return self._read(section, key, fallback, str)

    get_mandatory_value = get

    def getint(self, section: str, key: str, fallback: Any = _UNSET) -> Any:
        return self._read(section, key, fallback, int)

    def getfloat(self, section: str, key: str, fallback: Any = _UNSET) -> Any:
        return self._read(section, key, fallback, float)

    def getboolean(self, section: str, key: str, fallback: Any = _UNSET) -> Any:
        return self._read(section, key, fallback, _boolean)

    def has_option(self, section: str, option: str) -> bool:
        return self.get(section, option, None) is not None


conf = _Settings()
get, getint, getfloat, getboolean = conf.get, conf.getint, conf.getfloat, conf.getboolean  # as on Airflow 1.10
