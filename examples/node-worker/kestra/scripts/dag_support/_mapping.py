"""Dynamic task mapping: how many instances there are, and the arguments of each."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

from .arguments import _Late
from .configuration import conf
from .exceptions import AirflowException


def checked_length(length: int) -> int:
    if length > (limit := conf.getint("core", "max_map_length")):
        raise AirflowException(f"Cannot map over {length} items: the limit, AIRFLOW__CORE__MAX_MAP_LENGTH, is {limit}")
    return length


def items_of(value: Any) -> Sequence[Any]:
    if isinstance(value, Mapping):
        return list(value.items())
    if isinstance(value, (str, bytes)) or not isinstance(value, Sequence):
        raise AirflowException(f"Cannot map over a value of type {type(value).__name__}: it takes a list or a dict")
    return value


class Expansion:
    """The arguments of `expand`, or the one of `expand_kwargs`."""

    def __init__(self, product: Mapping[str, Any] | None, rows: Any, context: Any) -> None:
        self._product, self._context = product or {}, context
        self._columns = {name: items_of(self._resolved(value)) for name, value in self._product.items()}
        self._rows = None if rows is None else items_of(self._resolved(rows))

    def _resolved(self, value: Any) -> Any:
        return value.resolve(self._context) if isinstance(value, _Late) else value

    def count(self) -> int:
        return checked_length(math.prod(map(len, self._columns.values())) if self._rows is None else len(self._rows))

    def arguments(self, index: int) -> dict[str, Any]:
        if not 0 <= index < self.count():
            raise AirflowException(f"There is no map index {index} among {self.count()} instances")
        if self._rows is not None:
            row = self._resolved(self._rows[index])
            if not isinstance(row, Mapping) or not all(isinstance(name, str) for name in row):
                raise ValueError(f"expand_kwargs() takes dicts with text keys, not {type(row).__name__}")
            values, late = {name: self._resolved(value) for name, value in row.items()}, row
        else:
            values, late = dict.fromkeys(self._columns), self._product
            for name, column in reversed(self._columns.items()):
                index, position = divmod(index, len(column))
                values[name] = column[position]
        for name, value in values.items():
            if isinstance(late[name], _Late):
                self._context["ti"].keep_as_it_is(value)
        return values
