"""`airflow2kestra migrate PATH...`"""

import argparse
import os
import sys
from collections.abc import Callable
from dataclasses import asdict
from datetime import datetime

from airflow2kestra import pipeline
from airflow2kestra.model.flow import Options
from airflow2kestra.read import add_read_arguments, read_options
from airflow2kestra.report.summary import near, printable, summary
from airflow2kestra.write import manifest

_MOST_ERRORS = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    defaults, add = Options(), parser.add_argument
    add("paths", nargs="+", metavar="PATH", help="a DAG file, a zip file or a folder")
    add("-o", "--output", metavar="DIR", help=f"default: {pipeline.DEFAULT_FOLDER}/ beside the DAG")
    add("-n", "--namespace", default=defaults.namespace, help="default: %(default)s")
    add("--force", action="store_true", help="overwrite files that were edited")
    add("--strict", action="store_true", help="exit with 1 if anything is left to a person")
    add("--at", type=moment, metavar="TIME", help="the planned switch, for the report's fire times (default: today)")
    add = parser.add_argument_group("writing flows").add_argument
    add("--kestra", choices=("1.3", "2"), default=defaults.kestra, help="where the lines differ (default: %(default)s)")
    add("--runner", choices=("docker", "process"), default=defaults.runner, help="of scripts (default: %(default)s)")
    add("--image", default=defaults.image, help="of Python tasks (default: %(default)s)")
    add("--layout", choices=("nested", "stages"), default=defaults.layout, help="`stages` uses only Parallel stages")
    add("--bridge", action="store_true", help="run operators that have no rule with their Airflow provider")
    add("--no-native", action="store_true", help="prefer scripts to the tasks of Kestra's plugins")
    add("--rules", action="append", default=[], metavar="FILE", help="rules for your own operators; repeatable")
    add("--bundle", action="append", default=[], metavar="PATH", help="TypeScript bodies of stub tasks; repeatable")
    add("--connections", metavar="FILE", help="from `airflow connections export`; no value is copied")
    add_read_arguments(parser)


def moment(text: str) -> datetime:
    parsed = datetime.fromisoformat(text)
    if not 1970 <= parsed.year <= 9000:
        raise ValueError(text)
    return parsed


def run(args: argparse.Namespace) -> int:
    return run_with(pipeline.migrate, args)


def run_with(action: Callable[..., pipeline.Migration], args: argparse.Namespace) -> int:
    migration = action(args.paths, args.output, _options(args), read_options(args), args.force, args.at)
    for error in migration.errors[:_MOST_ERRORS]:
        message = error["message"].removeprefix(error["file"])
        place = near(os.path.join(migration.root, error["file"])) + ("" if message.startswith(":") else ": ")
        print(printable(f"error: {place}{message}"), file=sys.stderr)
    if len(migration.errors) > _MOST_ERRORS:
        print(f"error: and {len(migration.errors) - _MOST_ERRORS} more; --json lists them all", file=sys.stderr)
    if args.json:
        result = {key: value for key, value in migration.manifest.items() if key != "hashes"}
        print(
            manifest.dumps(result | {"output": migration.output, "changes": asdict(migration.changes)}).decode(), end=""
        )
    elif migration.flows:
        print(summary(migration, written=action is pipeline.migrate))
    unfinished = args.strict and any(entry["grade"] == "manual" for entry in migration.flows)
    return 1 if migration.errors or unfinished else 0


def _options(args: argparse.Namespace) -> Options:
    types, usable = {}, {}
    if args.connections:
        from airflow2kestra.kestra.addresses import faithful
        from airflow2kestra.kestra.exports import load_connections

        for name, found in sorted(load_connections(args.connections).items()):
            types[name], usable[name] = found.get("conn_type"), list(faithful(found))
    return Options(
        namespace=args.namespace,
        kestra=args.kestra,
        runner=args.runner,
        image=args.image,
        layout=args.layout,
        bridge=args.bridge,
        native=not args.no_native,
        bundles=tuple(args.bundle),
        rules=tuple(args.rules),
        connection_types={name: kind for name, kind in types.items() if kind},
        connection_fields=usable,
    )
