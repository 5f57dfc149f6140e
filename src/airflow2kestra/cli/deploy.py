"""`airflow2kestra deploy DIR`"""

import argparse
import json
import sys
from dataclasses import asdict
from pathlib import Path

from airflow2kestra.errors import UserError
from airflow2kestra.kestra import kestractl, selection, settings
from airflow2kestra.kestra.bundle import gather
from airflow2kestra.kestra.client import Client
from airflow2kestra.kestra.deploy import Outcome, deploy
from airflow2kestra.kestra.exports import load_variables
from airflow2kestra.write import manifest


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="what `migrate` wrote")
    parser.add_argument("--variables", metavar="FILE", help="from `airflow variables export`; loads the KV store")
    parser.add_argument("--activate", action="store_true", help="switch the triggers on; without it they are off")
    parser.add_argument("--dry-run", action="store_true", help="check and validate on the server, and change nothing")
    parser.add_argument("--rest", action="store_true", help="upload over REST even where kestractl is installed")
    selection.add_arguments(parser)
    settings.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    entries = selection.select(manifest.load(args.folder), args.wave, args.dag)
    if not entries:
        raise UserError(f"{args.folder} holds no flows")
    bundle = gather(args.folder, entries, load_variables(args.variables) if args.variables else {})
    client = Client(settings.resolve(args))
    executable = None if args.rest else kestractl.find()
    namespaces = ", ".join(sorted({flow.namespace for flow in bundle.flows})) or "unknown"
    server = f"{client.settings.host} (Kestra {client.version}, tenant {client.settings.tenant})"
    way = "with kestractl" if executable else "over REST"
    print(
        f"{'Dry run on' if args.dry_run else 'Deploying to'} {server}, namespace {namespaces}, {way}", file=sys.stderr
    )
    listing = not args.json and (args.dry_run or len(entries) == 1 or sys.stdout.isatty())
    outcome = deploy(
        client,
        bundle,
        activate=args.activate,
        dry_run=args.dry_run,
        executable=executable,
        progress=lambda line: print(f"  {line}") if listing else None,
    )
    for label, messages in (("warning", outcome.warnings), ("error", outcome.problems)):
        for message in messages:
            print(f"{label}: {message}", file=sys.stderr)
    print(json.dumps(asdict(outcome), indent=2) if args.json else _summary(outcome, server, namespaces))
    return 1 if outcome.problems else 0


def _summary(outcome: Outcome, server: str, namespaces: str) -> str:
    if outcome.problems:
        return "Nothing was deployed."
    counts = [_count(len(outcome.flows), "flow", "flows"), _count(len(outcome.files), "file", "files")]
    if outcome.kv:
        counts.append(_count(len(outcome.kv), "KV entry", "KV entries"))
    text = f"{'Would deploy' if outcome.dry_run else 'Deployed'} {', '.join(counts)} to {namespaces} on {server}."
    triggers = {flow["triggers"] for flow in outcome.flows}
    if "off" in triggers and outcome.dry_run:
        return f"{text}\nThe server finds every flow valid. Triggers would be off."
    if "off" in triggers:
        return f"{text}\nTriggers are off. Pause the DAGs in Airflow, then deploy again with --activate."
    return f"{text}\nTriggers {'would be' if outcome.dry_run else 'are'} on." if "on" in triggers else text


def _count(number: int, one: str, many: str) -> str:
    return f"{number} {one if number == 1 else many}"
