"""The texts in a task's template fields, and stand-ins for the values that only a real run has."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

UNKNOWN = "zzunknownzz"
_JINJA = re.compile(r"\{[{%#]")


class Unknown(str):
    """An XCom or a connection. Every part of it is unknown too. `reads` counts how often a template took one."""

    reads = 0

    def __getattr__(self, name: str) -> Unknown:
        if name.startswith("_") or name in ("jinja_pass_arg", "unsafe_callable", "alters_data"):
            raise AttributeError(name)
        return self()

    def __getitem__(self, key: Any) -> Unknown:
        return self()

    def __call__(self, *args: Any, **kwargs: Any) -> Unknown:
        Unknown.reads += 1
        return self


def masked(context: Any) -> Any:
    unknown = Unknown(UNKNOWN)
    object.__setattr__(context["ti"], "xcom_pull", unknown)
    context["conn"] = unknown
    return context


def texts(task: Any) -> Iterator[tuple[list[str], str]]:
    """Each text, with the field and the keys that lead to it. A list adds no key."""
    seen: set[int] = set()

    def walk(value: Any, path: list[str]) -> Iterator[tuple[list[str], str]]:
        if isinstance(value, (str, os.PathLike)):  # noqa: UP038
            yield path, os.fspath(value)
        elif id(value) not in seen:
            seen.add(id(value))
            for name, item in _parts(value):
                yield from walk(item, path + name)

    return walk(task, [])


def _parts(value: Any) -> list[tuple[list[str], Any]]:
    if isinstance(value, Mapping):
        return [([str(key)], item) for key, item in value.items()]
    if isinstance(value, (list, tuple, set)):  # noqa: UP038
        return [([], item) for item in value]
    names = getattr(value, "template_fields", ())
    if hasattr(value, "partial_kwargs"):  # a mapped task
        given = getattr(value, value._expand_input_attr).value
        return [([name], value.partial_kwargs.get(name)) for name in names] + [(["expand"], given)]
    return [([name], getattr(value, name, None)) for name in ([names] if isinstance(names, str) else names)]


def is_template(task: Any, text: str) -> bool:
    return bool(_JINJA.search(text)) or text.endswith(tuple(task.template_ext))


def rendered(task: Any, text: str, context: Any) -> dict[str, Any]:
    """`text` or `error`, and whether the template read something `unknown`."""
    before = Unknown.reads
    try:
        answer: dict[str, Any] = {"text": str(task.render_template(text, context))}
    except Exception as error:
        answer = {"error": f"{type(error).__name__}: {error}"}
    return {**answer, "unknown": Unknown.reads > before}
