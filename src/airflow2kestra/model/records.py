"""Data classes that are quick to define.

`dataclass` compiles source for each method of each class, which would take a third of a cold start.
"""

import dataclasses
from collections.abc import Callable
from operator import attrgetter
from reprlib import recursive_repr
from typing import Any, TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(field_specifiers=(dataclasses.field,))
def record(*, frozen: bool = False, eq: bool = True) -> Callable[[type[T]], type[T]]:
    """As `dataclass(slots=True, ...)`. Only `__init__` is compiled, and only when it is first wanted."""

    def define(plain: type[T]) -> type[T]:
        plain.__doc__ = plain.__doc__ or plain.__name__  # or `dataclass` works one out from the signature
        made: Any = dataclasses.dataclass(slots=True, init=False, repr=False, eq=False)(plain)
        made.__init__, made.__repr__ = _LateInit(made, frozen), _repr
        if frozen:
            made.__dataclass_params__.frozen = True  # or no frozen data class may extend it
            made.__setattr__ = made.__delattr__ = _refuse
            made.__getstate__, made.__setstate__ = _state, _restore
        if eq:
            key = attrgetter(*[field.name for field in dataclasses.fields(made) if field.compare] or ["__class__"])
            made.__eq__ = lambda self, other: key(self) == key(other) if type(self) is type(other) else NotImplemented
            made.__hash__ = (lambda self: hash(key(self))) if frozen else None
        return made  # type: ignore[no-any-return]

    return define


class _LateInit:
    """Stands in for `__init__` until that is looked up."""

    def __init__(self, made: Any, frozen: bool) -> None:
        self.made, self.frozen = made, frozen

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        names: dict[str, Any] = {"_MISSING": dataclasses.MISSING, "_set": object.__setattr__}
        parameters, lines = ["self"], []
        for field in dataclasses.fields(self.made):
            name = value = field.name
            names[f"_default_{name}"], names[f"_make_{name}"] = field.default, field.default_factory
            if field.default_factory is not dataclasses.MISSING:
                value = f"_make_{name}() if {name} is _MISSING else {name}"
            required = field.default is field.default_factory is dataclasses.MISSING
            parameters.append(name if required else f"{name}=_default_{name}")
            lines.append(f"_set(self, {name!r}, {value})" if self.frozen else f"self.{name} = {value}")
        exec(f"def __init__({', '.join(parameters)}): {'; '.join(lines) or 'pass'}", names)
        self.made.__init__ = init = names["__init__"]
        init.__qualname__ = f"{self.made.__qualname__}.__init__"
        return init.__get__(instance, owner)


def _refuse(self: Any, name: str, *value: Any) -> None:
    raise dataclasses.FrozenInstanceError(f"cannot assign to field {name!r}")


def _state(self: Any) -> list[Any]:
    return [getattr(self, name) for name in self.__dataclass_fields__]


def _restore(self: Any, state: list[Any]) -> None:
    for name, value in zip(self.__dataclass_fields__, state, strict=True):
        object.__setattr__(self, name, value)


@recursive_repr()
def _repr(self: Any) -> str:
    shown = (f"{field.name}={getattr(self, field.name)!r}" for field in dataclasses.fields(self) if field.repr)
    return f"{type(self).__qualname__}({', '.join(shown)})"
