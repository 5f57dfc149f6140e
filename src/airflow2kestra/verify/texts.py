"""Seeks the text that Airflow rendered among the texts that a Kestra task or its script is given."""

import contextlib
import json
import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from airflow2kestra.verify.checks import Verdict
from airflow2kestra.verify.probe.fields import UNKNOWN

_JINJA_TAG = re.compile(r"\{\{.*?\}\}|\{%.*?%\}|\{#.*?#\}", re.DOTALL)
_SHOWN = 60


@dataclass(frozen=True, slots=True)
class Text:
    """`key` is the nearest key or property name above it."""

    key: str
    text: str


def within(value: Any, key: str = "") -> Iterator[Text]:
    """The texts in a value, and those that a text holds as JSON or as shell words."""
    if isinstance(value, dict):
        for name, item in value.items():
            yield from within(item, str(name))
    elif isinstance(value, list):
        for item in value:
            yield from within(item, key)
    else:
        yield Text(key, str(value))
        if isinstance(value, str) and value.lstrip()[:1] in ("{", "[", '"'):
            with contextlib.suppress(ValueError):
                yield from within(json.loads(value), key)
        if key == "commands" and "'" in value:
            with contextlib.suppress(ValueError):
                yield from (Text(key, word) for word in shlex.split(value))


def judge(path: list[str], source: str, theirs: str, ours: list[Text]) -> tuple[Verdict, str]:
    """`source` is the template, and `theirs` is Airflow's rendering of it."""
    # Where both sides file the value under one name, a match under another name is a mix-up.
    named = [text.text for text in ours if len(path) > 1 and text.key == path[-1]]
    texts = named or [text.text for text in ours]
    wanted = theirs.strip()
    dates = [text.text for text in ours if text.key == "logical_date" and path[-1].endswith("_date")]
    if any(_holds(text, wanted) for text in texts) or any(_same_instant(text, wanted) for text in dates):
        return "same", ""
    if (near := _counterpart(source, texts)) is None:
        return "different", f"Airflow gives {_short(wanted)}, which the task is not given"
    if UNKNOWN in near.lower() or UNKNOWN in wanted.lower():
        parts = [re.split(UNKNOWN, text, flags=re.IGNORECASE) for text in (near, wanted)]
        if any(
            re.fullmatch(".*".join(map(re.escape, one)), other, re.DOTALL)
            for one, other in zip(parts, (wanted, near), strict=True)
        ):
            return "unverified", ""
    start = max(len(os.path.commonprefix([wanted, near])) - _SHOWN // 2, 0)
    return "different", f"Airflow gives {_short(wanted, start)}, and the flow {_short(near, start)}"


def _holds(text: str, wanted: str) -> bool:
    if not wanted:
        return not text.strip()
    if wanted not in text:
        return False
    # `echo 5` is not in `echo 55`, nor a day in a time stamp.
    edges = [r"(?<![\w-])" * wanted[0].isalnum(), r"(?![\w-])" * wanted[-1].isalnum()]
    return bool(re.search(re.escape(wanted).join(edges), text))


def _same_instant(text: str, wanted: str) -> bool:
    """A DATETIME input has its own spelling of a time."""
    try:
        ours, theirs = datetime.fromisoformat(text), datetime.fromisoformat(wanted)
    except ValueError:
        return False
    return ours.tzinfo is not None and ours == (theirs if theirs.tzinfo else theirs.replace(tzinfo=UTC))


def _counterpart(source: str, texts: list[str]) -> str | None:
    """The part of our texts that the same template made, known by the literal text at its two ends."""
    literals = [part.strip() for part in _JINJA_TAG.split(source.strip())]
    if not any(literals):
        return texts[0].strip() if len(texts) == 1 else None
    anchor = max(literals, key=len)
    for text in sorted(texts, key=len):
        if anchor in text and literals[0] in text and literals[-1] in text:
            return text[text.index(literals[0]) : text.rindex(literals[-1]) + len(literals[-1])].strip()
    return None


def _short(text: str, start: int = 0) -> str:
    part = text.replace(UNKNOWN, "*" * len(UNKNOWN))[start : start + _SHOWN]
    return repr("..." * bool(start) + part + "..." * (len(text) > start + _SHOWN))
