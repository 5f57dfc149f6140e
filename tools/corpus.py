"""Measures `inspect` against Airflow's own reading of a corpus of public DAG files.

    python tools/corpus.py LISTING CHECKOUT [--no-flags] [--only TEXT]

LISTING holds `open.tsv` and `open-truth.json.gz`. CHECKOUT holds each repository as `owner/name`.
A file agrees when its DAG ids, tasks, edges, trigger rules, retries, mapping and schedule are all Airflow's.
Only files whose truth has no doubts are scored.
"""

import argparse
import csv
import gzip
import json
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Json = dict[str, Any]
TASK_FIELDS = ("upstream", "trigger_rule", "retries", "mapped")
SCHEDULE_FIELDS = ("kind", "value", "timezone", "catchup")
OLD_RULES = {"dummy": "always", "none_failed_or_skipped": "none_failed_min_one_success"}


def inspect(arguments: list[str]) -> dict[str, Json]:
    command = [sys.executable, "-m", "airflow2kestra", "inspect", "--json", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if not done.stdout:
        sys.exit(f"{' '.join(command)}\n{done.stderr}")
    return {file["path"]: file for file in json.loads(done.stdout)["files"]}


def flags(row: dict[str, str], truth: Json, repository: Path) -> tuple[str, ...]:
    """What a user knows of their own installation: its version, its DAG folder and its other module folders."""
    version = "1.10" if truth["airflow"].startswith("1.") else truth["airflow"][0]
    extra = [] if row["extra_paths"] == "-" else row["extra_paths"].split(":")
    paths = [f"--python-path={repository / path}" for path in extra if (repository / path).is_dir()]
    return f"--airflow={version}", f"--dags-root={repository / row['dags_root']}", *paths


def differences(found: Json | None, truth: Json, classes: bool) -> Iterator[str]:
    if found is None or found["error"]:
        yield found["error"] if found else "the file was not found"
        return
    ours, theirs = ({dag["id"]: dag for dag in file["dags"]} for file in (found, truth))
    if ours.keys() != theirs.keys():
        yield f"DAGs: {sorted(ours)}, and Airflow has {sorted(theirs)}"
    for name in sorted(ours.keys() & theirs.keys()):
        yield from _fields(name, ours[name]["schedule"], theirs[name]["schedule"], SCHEDULE_FIELDS)
        if classes:
            yield from _fields(name, ours[name]["schedule"], theirs[name]["schedule"], ("timetable",))
        tasks, expected = ({task["id"]: task for task in dag["tasks"]} for dag in (ours[name], theirs[name]))
        if tasks.keys() != expected.keys():
            yield f"{name}: extra tasks {sorted(tasks.keys() - expected)}, missing {sorted(expected.keys() - tasks)}"
        for task in sorted(tasks.keys() & expected.keys()):
            yield from _fields(f"{name}.{task}", tasks[task], expected[task], TASK_FIELDS + ("operator",) * classes)


def _fields(where: str, ours: Json, theirs: Json, names: tuple[str, ...]) -> Iterator[str]:
    for name in names:
        mine, expected = (_comparable(name, side[name]) for side in (ours, theirs))
        if mine != expected:
            yield f"{where}: {name} is {mine!r}, and Airflow has {expected!r}"


def _comparable(name: str, value: Any) -> Any:
    return sorted(value) if name == "upstream" else OLD_RULES.get(value, value) if name == "trigger_rule" else value


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("listing", type=Path)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--no-flags", action="store_true", help="give `inspect` only each repository's folder")
    parser.add_argument("--classes", action="store_true", help="also compare operator and timetable class names")
    parser.add_argument("--only", default="", metavar="TEXT", help="only the files whose repo:path holds this text")
    args = parser.parse_args()
    truths = json.loads(gzip.decompress((args.listing / "open-truth.json.gz").read_bytes()))
    with (args.listing / "open.tsv").open(encoding="utf-8") as listing:
        rows = list(csv.DictReader(listing, delimiter="\t"))

    runs: dict[tuple[str, ...], dict[str, str]] = defaultdict(dict)
    absent = 0
    for row in rows:
        key, repository = f"{row['repo']}:{row['path']}", (args.checkout / row["repo"]).resolve()
        if key not in truths or truths[key]["doubts"] or args.only not in key:
            continue
        if not (repository / row["path"]).is_file():
            absent += 1
            continue
        arguments = (str(repository),) if args.no_flags else flags(row, truths[key], repository)
        runs[arguments][key] = str(repository / row["path"])

    agreed = total = 0
    for arguments, paths in runs.items():
        files = inspect([*arguments, *(() if args.no_flags else paths.values())])
        for key, path in paths.items():
            faults = list(differences(files.get(path), truths[key], args.classes))
            agreed, total = agreed + (not faults), total + 1
            if faults:
                print(key, *faults[:4], sep="\n    ", flush=True)
    if not total:
        sys.exit("none of the listed files is in the checkout")
    print(f"{agreed} of {total} files agree ({agreed / total:.1%})" + f"; {absent} are not checked out" * bool(absent))


if __name__ == "__main__":
    main()
