"""Picks flows from migration.json by wave or by DAG id."""

import argparse
import difflib
from collections.abc import Sequence
from typing import Any

from airflow2kestra.errors import UserError

Entry = dict[str, Any]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--wave", type=int, action="append", default=[], metavar="N", help="only this wave; repeatable")
    parser.add_argument(
        "--dag", action="extend", nargs="+", default=[], metavar="ID", help="only these DAGs; repeatable"
    )


def select(manifest: dict[str, Any], waves: Sequence[int] = (), dags: Sequence[str] = ()) -> list[Entry]:
    """The flows of the given waves and DAGs, earlier waves first; all of them where neither is given."""
    flows: list[Entry] = manifest["flows"]
    known = sorted({flow["wave"] for flow in flows if flow.get("wave") is not None})
    for wave in waves:
        if wave not in known:
            raise UserError(f"the migration has no wave {wave}; its waves are {', '.join(map(str, known)) or 'unset'}")
    named = {entry(manifest, dag_id)["dag_id"] for dag_id in dags}
    chosen = [flow for flow in flows if not (waves or dags) or flow["dag_id"] in named or flow.get("wave") in waves]
    return sorted(chosen, key=lambda flow: flow.get("wave") or 0)


def entry(manifest: dict[str, Any], dag_id: str) -> Entry:
    flows: list[Entry] = manifest["flows"]
    for key in ("dag_id", "id"):
        for flow in flows:
            if flow.get(key) == dag_id:
                return flow
    ids = [flow["dag_id"] for flow in flows]
    near = difflib.get_close_matches(dag_id, ids, 3) or ids[:10]
    raise UserError(f"the migration has no DAG {dag_id!r}; " + (f"try {', '.join(near)}" if near else "it is empty"))
