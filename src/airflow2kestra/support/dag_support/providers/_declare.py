"""How a class says what it takes and what it needs, in a form that the compiler can read."""

from __future__ import annotations

from inspect import Parameter, Signature
from typing import Any, Callable, TypeVar

T = TypeVar("T")
_NOT_KEYWORDS = {
    "aws_hook_class",
    "template_fields",
    "template_ext",
    "requires",
    "host_tools",
    "host_paths",
    "sql_connections",
}


def declared(cls: type[T]) -> type[T]:
    """Give a class a constructor whose keywords are its annotated attributes. Other keywords go to its base."""
    defaults = {
        name: vars(cls).get(name, Parameter.empty)
        for name in vars(cls).get("__annotations__", ())
        if name not in _NOT_KEYWORDS and not name.startswith("_")
    }

    def __init__(self: Any, **kwargs: Any) -> None:
        values = {name: kwargs.pop(name, default) for name, default in defaults.items()}
        if missing := [name for name, value in values.items() if value is Parameter.empty]:
            raise TypeError(f"{type(self).__name__} is missing the keyword argument {missing[0]!r}")
        super(cls, self).__init__(**kwargs)
        vars(self).update(values)

    keywords = [Parameter(name, Parameter.KEYWORD_ONLY, default=default) for name, default in defaults.items()]
    vars(__init__)["__signature__"] = Signature(
        [Parameter("self", Parameter.POSITIONAL_OR_KEYWORD), *keywords, Parameter("kwargs", Parameter.VAR_KEYWORD)]
    )
    cls.__init__ = __init__  # type: ignore[method-assign]
    return cls


def needs(*packages: str) -> Callable[[T], T]:
    """Name the packages that one method or function needs beyond those of its class."""

    def mark(function: T) -> T:
        vars(function)["requires"] = packages
        return function

    return mark
