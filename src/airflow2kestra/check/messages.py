"""What `check` says about a flow."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from airflow2kestra.credentials import redact

Level = Literal["error", "warning"]


@dataclass(frozen=True, slots=True, order=True)
class Message:
    """An error fails the check. A warning is for what may be right, or could not be checked."""

    file: str
    line: int
    level: Level
    code: str
    message: str
    remedy: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.level}: {self.message}; {self.remedy} [{self.code}]"


@dataclass(slots=True)
class Report:
    """The messages about one file."""

    file: str
    messages: set[Message] = field(default_factory=set)

    def add(self, level: Level, line: int, code: str, message: str, remedy: str) -> None:
        self.messages.add(Message(self.file, line, level, code, redact(message), redact(remedy)))

    def error(self, line: int, code: str, message: str, remedy: str) -> None:
        self.add("error", line, code, message, remedy)

    def warning(self, line: int, code: str, message: str, remedy: str) -> None:
        self.add("warning", line, code, message, remedy)


def errors(messages: Iterable[Message]) -> list[Message]:
    return [message for message in messages if message.level == "error"]


def nearest(name: str, known: Iterable[str], cutoff: float = 0.75) -> str | None:
    by_lower = {candidate.lower(): candidate for candidate in known}
    found = difflib.get_close_matches(name.lower(), by_lower, 1, cutoff)
    return by_lower[found[0]] if found else None


def suggestion(name: str, known: Iterable[str], otherwise: str) -> str:
    near = nearest(name, known)
    return f"write `{near}`" if near else otherwise
