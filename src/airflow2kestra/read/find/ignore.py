"""`.airflowignore`, in both of its syntaxes."""

import os
import re
from typing import NamedTuple

from airflow2kestra.errors import UserError
from airflow2kestra.read.find.texts import read_text

_GLOB = re.compile(r"\*\*/|/\*\*$|\*+|\?|\[!?[^\]]+\]|\\.|.")
_WILDCARDS = {"**/": "(?:.*/)?", "/**": "/.+", "?": "[^/]"}


class Rule(NamedTuple):
    """`pattern` is searched for in the path below `base`. In a glob, a folder's path ends in a slash."""

    pattern: re.Pattern[str]
    base: str
    glob: bool
    keeps: bool = False


def rules_in(folder: str, dags_root: str, syntax: str) -> list[Rule]:
    path = os.path.join(folder, ".airflowignore")
    rules = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if not (text := re.sub(r"\s*#.*", "", line).strip()):
            continue
        try:
            regexp = None if syntax == "glob" else re.compile(text)
        except re.error:
            # Airflow passes over a line that is no regular expression. It was surely meant as a glob.
            regexp = None
        try:
            rules.append(Rule(regexp, dags_root, False) if regexp else _glob(text, folder))
        except re.error as error:
            raise UserError(f"{path}:{number}: {text!r} is not a valid pattern ({error})") from None
    return rules


def _glob(text: str, folder: str) -> Rule:
    keeps, text = text.startswith("!"), text.removeprefix("!")
    start = "^" if "/" in text.rstrip("/") else "(?:^|/)"
    body = "".join(map(_part, _GLOB.findall(text.strip("/"))))
    return Rule(re.compile(start + body + ("/$" if text.endswith("/") else "/?$")), folder, True, keeps)


def _part(part: str) -> str:
    if part in _WILDCARDS:
        return _WILDCARDS[part]
    if part.startswith("*"):
        return "[^/]*"
    return re.sub(r"^\[!", "[^", part) if len(part) > 2 else re.escape(part[-1])


def is_ignored(path: str, is_folder: bool, rules: list[Rule]) -> bool:
    ignored = False
    for rule in rules:
        below = path.removeprefix(rule.base + os.sep) + "/" * (is_folder and rule.glob)
        if rule.pattern.search(below):
            ignored = not rule.keeps
    return ignored
