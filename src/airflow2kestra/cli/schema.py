"""`airflow2kestra schema [TYPE...]`"""

import argparse
import json
import sys
from collections import Counter
from pathlib import Path

from airflow2kestra.check.messages import nearest
from airflow2kestra.check.schema import sources
from airflow2kestra.check.schema.brief import brief
from airflow2kestra.check.schema.facts import Facts, with_references
from airflow2kestra.errors import UserError
from airflow2kestra.kestra import settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("types", nargs="*", metavar="TYPE", help="a full type, or its end, such as python.Commands")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--server", nargs="?", const="", metavar="URL", help="fetch it from your Kestra")
    source.add_argument("--file", type=Path, help="read it from a file, gzipped or not")
    source.add_argument("--refresh", action="store_true", help="fetch the public schema, whatever is cached")
    source.add_argument("--offline", action="store_true", help="use only the cache and the shipped index")
    parser.add_argument("--kestra", choices=("1.3", "2"), help="default: that of --server or --file, else 1.3")
    settings.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    if args.server and ":" not in args.server and any(part[:1].isupper() for part in args.server.split(".")):
        args.types, args.server = [args.server, *args.types], ""  # a type that follows the bare flag
    fetched = _fetched(args)
    public = fetched is None or fetched.origin == sources.PUBLIC
    facts = sources.combined(fetched, args.kestra or ("1.3" if public or fetched is None else fetched.line))
    found = [name for wanted in args.types if (name := _resolved(facts, wanted))]
    kinds = Counter(one["kind"] for one in (fetched or facts).definitions.values() if "kind" in one)
    if args.json:
        definitions = with_references(facts.definitions, found)
        result = {"schema": facts.origin, "kestra": facts.line, "counts": kinds, "types": found}
        print(json.dumps(result | {"definitions": definitions}))
    elif not args.types:
        print(f"Schema of {facts.origin}: {kinds['task']} tasks and {kinds['trigger']} triggers.")
    elif found:
        print("\n\n".join(brief(facts, name) for name in found))
    for name in facts.borrowed.intersection(found):
        print(f"note: {facts.origin} lacks {name}, so this is from the shipped index", file=sys.stderr)
    return 0 if len(found) == len(args.types) else 1


def _fetched(args: argparse.Namespace) -> Facts | None:
    if args.file:
        fetched = sources.from_file(args.file)
    elif args.server is not None or args.host:
        args.host = args.server or args.host
        fetched = sources.from_server(settings.resolve(args))
    else:
        cached = sources.cached()
        if args.offline or (cached and not args.refresh and not sources.stale(cached)):
            return cached
        try:
            fetched = sources.from_public()
        except UserError as error:
            if args.refresh or not (args.types or cached):
                raise
            print(f"note: {error}. Going on with {'the cache' if cached else 'the shipped index'}.", file=sys.stderr)
            return cached
    try:
        sources.store(fetched)
    except OSError as error:
        print(f"note: the schema was not cached: {error}", file=sys.stderr)
    return fetched


def _resolved(facts: Facts, wanted: str) -> str | None:
    found = facts.find(wanted)
    if len(found) == 1:
        return found[0]
    if found:
        problem = f"{wanted} may be {', '.join(found[:12])}{' and more' if len(found) > 12 else ''}; name one"
    elif remedy := facts.removed.get(wanted):
        problem = f"Kestra {facts.line} has no {wanted}; {remedy}"
    else:
        depth = wanted.count(".") + 1
        ends = {".".join(name.split(".")[-depth:]): name for name in facts.by_type}
        holding = [name for name in sorted(facts.by_type) if wanted.lower() in name.lower()][:12]
        near = ", ".join(holding) or ends.get(nearest(wanted, ends, 0.85) or "")
        problem = f"{facts.origin} has no type {wanted}" + (f"; try {near}" if near else "")
    print(f"error: {problem}", file=sys.stderr)
    return None
