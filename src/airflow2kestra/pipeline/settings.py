"""The options of a run, as migration.json records them."""

import os
import re
from dataclasses import fields, replace
from typing import Any

from airflow2kestra.errors import UsageError
from airflow2kestra.model.flow import Options
from airflow2kestra.read import ReadOptions
from airflow2kestra.write.entry import Paths
from airflow2kestra.write.folder import encode
from airflow2kestra.write.transaction import digest


def validated(options: Options) -> Options:
    """The options with absolute paths, once they are known to be usable."""
    if not re.fullmatch(r"[a-z0-9][a-z0-9._-]{0,149}", options.namespace):
        raise UsageError(
            f"{options.namespace!r} is no Kestra namespace: use up to 150 lower-case letters, digits, '.', '_' and "
            "'-', starting with a letter or digit, as in company.team"
        )
    if not re.fullmatch(r"\S+", options.image):
        raise UsageError(f"{options.image!r} is no container image")
    for flag, paths in (("--rules", options.rules), ("--bundle", options.bundles)):
        if missing := [path for path in paths if not os.path.exists(path)]:
            raise UsageError(f"{flag}: {missing[0]} does not exist")
    rules, bundles = (tuple(map(os.path.abspath, paths)) for paths in (options.rules, options.bundles))
    if rules:
        from airflow2kestra.model.rules import load

        load(options.rules)
    return replace(options, rules=rules, bundles=bundles)


def options_record(options: Options, paths: Paths) -> dict[str, Any]:
    record = {field.name: getattr(options, field.name) for field in fields(options)}
    if not options.connection_fields:
        del record["connection_fields"]
    return record | {name: [paths.relative(path) for path in record[name]] for name in ("rules", "bundles")}


def read_record(read: ReadOptions, paths: Paths) -> dict[str, Any]:
    """Of the Variables, it says only whether any were given."""
    return {
        "airflow": read.airflow,
        "dags_root": read.dags_root and paths.relative(read.dags_root),
        "python_path": [paths.relative(path) for path in read.python_path],
        "variables": bool(read.variables),
    }


def settings_digest(options: Options, read: ReadOptions) -> str:
    """Equal for two runs with the same options, on any machine."""

    def names(*paths: str | None) -> tuple[str, ...]:
        return tuple(os.path.basename(path or "") for path in paths)

    portable = replace(options, rules=names(*options.rules), bundles=names(*options.bundles))
    settings = (portable, read.airflow, names(read.dags_root, *read.python_path), read.values())
    # Output folders hold this digest, so an option that is not used must not change it.
    return digest(encode(f"{settings!r}{options.connection_fields or ''}"))[:8]
