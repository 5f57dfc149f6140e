"""Gathers from an output folder what `deploy` sends. No server is involved."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from airflow2kestra.errors import UserError
from airflow2kestra.kestra import flowfile
from airflow2kestra.kestra.selection import Entry
from airflow2kestra.model.names import kv_key

_KV_CALL = re.compile(r"""\bkv\(\s*(?:key\s*=\s*)?["']+([\w.-]+)["']""")
# The server gives back a string of this shape as a duration, in its own spelling.
_DURATION = re.compile(r"P(?=[^T]|T.)(?:\d*D)?(?:T(?=.)(?:\d*H)?(?:\d*M)?(?:\d*S)?)?")


@dataclass(slots=True)
class FlowFile:
    entry: Entry
    path: Path
    source: str
    document: dict[str, Any]

    @property
    def id(self) -> str:
        return str(self.document["id"])

    @property
    def namespace(self) -> str:
        return str(self.document["namespace"])


@dataclass(slots=True)
class Bundle:
    """`files` and `kv` are keyed by namespace and path or key, since an edited flow may have moved to another."""

    flows: list[FlowFile] = field(default_factory=list)
    files: dict[tuple[str, str], Path] = field(default_factory=dict)
    kv: dict[tuple[str, str], str] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def gather(folder: Path, entries: list[Entry], variables: Mapping[str, str]) -> Bundle:
    bundle = Bundle()
    present = _listing(folder)
    by_key = {kv_key(name): text for name, text in variables.items()}
    for entry in entries:
        try:
            path = folder / entry["flow"]
            flow = FlowFile(entry, path, *flowfile.read(path))
            _add_files(bundle, flow, folder, present)
        except UserError as error:
            bundle.problems.append(str(error))
            continue
        bundle.flows.append(flow)
        _add_variables(bundle, flow, variables, by_key)
    for key in sorted({key for (_, key), text in bundle.kv.items() if _DURATION.fullmatch(text)}):
        bundle.warnings.append(f"Kestra reads KV entry {key} as a duration, and may spell it differently")
    return bundle


def _listing(folder: Path) -> set[str]:
    found = set()
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name not in ("__pycache__", ".git", ".venv")]
        found |= {(Path(parent) / name).relative_to(folder).as_posix() for name in names}
    return found


def _add_files(bundle: Bundle, flow: FlowFile, folder: Path, present: set[str]) -> None:
    listed = set(flow.entry["files"])
    names = listed & present
    named = flowfile.named_files(flow.source)
    patterns = flowfile.includes(flow.document)
    for pattern in patterns:
        if not flowfile.is_glob(pattern):
            named.append(pattern.lstrip("/"))
        else:
            # A wide glob must not sweep up an export file or the like that lies beside the flows.
            folder_named = re.match(r"/?[^*?\[{/:]+/", pattern)
            pool = present if folder_named else {name for name in present if name.startswith("scripts/")}
            names |= {name for name in pool if flowfile.matches(pattern, name)}
    for name in named:
        if name in present:
            names.add(name)
        elif name not in listed:
            bundle.warnings.append(f"{flow.path} loads {name}, which is not in {folder}: the namespace must have it")
    for name in sorted(listed - present):
        if name in named or any(flowfile.matches(pattern, name) for pattern in patterns):
            raise UserError(f"{flow.path} needs {folder / name}, which is missing; run `migrate` again to write it")
    bundle.files |= {(flow.namespace, name): folder / name for name in sorted(names)}


def _add_variables(bundle: Bundle, flow: FlowFile, variables: Mapping[str, str], by_key: Mapping[str, str]) -> None:
    """Only what the flow reads: the export also holds other teams' Variables, and sensitive ones."""
    for key in _KV_CALL.findall(flow.source):
        if key in by_key:
            bundle.kv[flow.namespace, key] = by_key[key]
    for key, source in flow.entry.get("needs", {}).get("kv", {}).items():
        if source["id"] in variables:
            bundle.kv[flow.namespace, key] = variables[source["id"]]
