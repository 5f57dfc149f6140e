"""Templates that only print names, such as `load {{ ds }}` or `{{ params.table }}`.

Most templates are of this kind, and importing Jinja's parser takes longer than compiling a DAG.
"""

import re

from airflow2kestra.pebble.context import lookup
from airflow2kestra.pebble.operations import attribute
from airflow2kestra.pebble.pieces import Piece
from airflow2kestra.pebble.scope import Scope
from airflow2kestra.pebble.terms import Expr

_NAME = re.compile(r"\{\{ *(?!(?i:true|false|none|not)\b)([A-Za-z_]\w*(?:\.[A-Za-z_]\w*)*) *\}\}", re.ASCII)


def translate(parts: list[str | Expr], scope: Scope, options: dict[str, bool]) -> list[Piece] | None:
    """As `jinja.translate`, or None if the template holds anything but text and names."""
    # Jinja changes the line ends even of plain text.
    parts = [re.sub("\r\n?", "\n", part) if isinstance(part, str) else part for part in parts]
    if parts and isinstance(parts[-1], str) and not options.get("keep_trailing_newline"):
        parts[-1] = parts[-1].removesuffix("\n")
    split = [_NAME.split(part) if isinstance(part, str) else part for part in parts]
    for items in split:
        if isinstance(items, list) and re.search(r"\{[{%#]", "{ ".join(items[::2])):
            return None
    pieces: list[Piece] = []
    for items in split:
        if isinstance(items, list):
            pieces += [_printed(item, scope) if odd % 2 else item for odd, item in enumerate(items) if item]
        else:
            pieces.append(items)
    return pieces


def _printed(dotted: str, scope: Scope) -> Piece:
    first, *rest = dotted.split(".")
    term = lookup(scope, first)
    for name in rest:
        term = attribute(term, name, scope)
    return scope.show(term)
