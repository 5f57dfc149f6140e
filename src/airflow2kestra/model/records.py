"""Data classes that are quick to define.

`dataclass` compiles source for each method of each class, which would take a fifth of a cold start.
"""

import dataclasses
from collections.abc import Callable
from operator import attrgetter
from reprlib import recursive_repr
from typing import Any, TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(field_specifiers=(dataclasses.field,))
def record(*, frozen: bool = False, eq: bool = True) -> Callable[[type[T]], type[T]]:
    """As `dataclass(slots=True, ...)`, with `__repr__`, `__eq__` and `__hash__` made without compiling."""

    def define(plain: type[T]) -> type[T]:
        plain.__doc__ = plain.__doc__ or plain.__name__  # or `dataclass` works one out from the signature
        made: Any = dataclasses.dataclass(frozen=frozen, slots=True, repr=False, eq=False)(plain)
        made.__repr__ = _repr
        if eq:
            key = attrgetter(*[field.name for field in dataclasses.fields(made) if field.compare] or ["__class__"])
            made.__eq__ = lambda self, other: key(self) == key(other) if type(self) is type(other) else NotImplemented
            made.__hash__ = (lambda self: hash(key(self))) if frozen else None
        return made  # type: ignore[no-any-return]

    return define


@recursive_repr()
def _repr(self: Any) -> str:
    shown = (f"{field.name}={getattr(self, field.name)!r}" for field in dataclasses.fields(self) if field.repr)
    return f"{type(self).__qualname__}({', '.join(shown)})"
