"""Variables: those that the flow hands to the task, then `AIRFLOW_VAR_*` in the environment."""

from __future__ import annotations

import json
import os
from typing import Any

from . import _kestra

_NO_DEFAULT: Any = object()
_changed: dict[str, str | None] = {}


class AirflowRuntimeError(KeyError):
    """A missing Variable. Airflow 2 raises KeyError, and Airflow 3 an error of this name."""


def _text(key: str) -> str | None:
    if key in _changed:
        return _changed[key]
    value = _kestra.read_object("kestra/variables.json").get(key)
    if value is None:
        return os.environ.get(f"AIRFLOW_VAR_{key.upper()}")
    # Kestra's KV store gives numbers and JSON their own types.
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _change(key: str, text: str | None) -> None:
    _changed[key] = text
    kept = {name: value for name, value in _changed.items() if value is not None}
    _kestra.tell(outputs={"variables": kept, "deleted_variables": [name for name in _changed if name not in kept]})


class Variable:
    @staticmethod
    def get(
        key: str, default_var: Any = _NO_DEFAULT, deserialize_json: bool = False, *, default: Any = _NO_DEFAULT
    ) -> Any:
        text = _text(key)
        if text is None:
            fallback = default if default_var is _NO_DEFAULT else default_var
            if fallback is _NO_DEFAULT:
                raise AirflowRuntimeError(f"Variable {key} does not exist")
            return fallback
        _kestra.mask(text, key)
        value = json.loads(text) if deserialize_json else text
        _kestra.mask(value, key)
        return value

    @staticmethod
    def set(key: str, value: Any, description: str | None = None, serialize_json: bool = False) -> None:
        """The task sees the value at once. The flow stores it when the task has ended."""
        text = json.dumps(value, indent=2) if serialize_json else str(value)
        _kestra.mask(text, key)
        _change(key, text)

    @classmethod
    def update(cls, key: str, value: Any, serialize_json: bool = False) -> None:
        cls.get(key)
        cls.set(key, value, serialize_json=serialize_json)

    @classmethod
    def setdefault(cls, key: str, default: Any, description: Any = None, deserialize_json: bool = False) -> Any:
        if _text(key) is not None:
            return cls.get(key, deserialize_json=deserialize_json)
        if default is None:
            raise ValueError("Default Value must be set")
        cls.set(key, default, serialize_json=deserialize_json)
        return default

    @staticmethod
    def delete(key: str) -> int:
        existed = _text(key) is not None
        _change(key, None)
        return int(existed)
