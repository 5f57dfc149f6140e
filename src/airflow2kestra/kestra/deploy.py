"""Puts a migration on a server: every check first, then files and KV entries, and the flows last.

Each step overwrites, so a second run completes one that was cut short, and no flow is live before its scripts.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from airflow2kestra.errors import UserError
from airflow2kestra.kestra import flowfile, kestractl
from airflow2kestra.kestra.bundle import Bundle, FlowFile
from airflow2kestra.kestra.client import Client, Unavailable
from airflow2kestra.model.names import flow_id


@dataclass(slots=True)
class Outcome:
    """What was sent, or with `dry_run` what would be. With any `problems`, nothing was."""

    host: str
    version: str
    dry_run: bool
    flows: list[dict[str, Any]] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    kv: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def deploy(
    client: Client,
    bundle: Bundle,
    *,
    activate: bool = False,
    dry_run: bool = False,
    executable: str | None = None,
    progress: Callable[[str], None] = lambda _: None,
) -> Outcome:
    """`executable` is the kestractl that uploads the files; without it they go over REST."""
    outcome = Outcome(client.settings.host, client.version, dry_run)
    outcome.problems += bundle.problems
    outcome.warnings += bundle.warnings
    sources = [flow.source if activate else flowfile.with_triggers_off(flow.source) for flow in bundle.flows]
    installed = client.installed_types()
    for flow, source in zip(bundle.flows, sources, strict=True):
        if problem := _wrong_line(client, flow) or _invalid(client, flow, source, installed):
            outcome.problems.append(f"{flow.path}: {problem}")
    if outcome.problems:
        return outcome
    outcome.warnings += _unmet_needs(client, bundle) + _links_left_behind(client, bundle)
    try:
        for (namespace, name), file in bundle.files.items():
            if not dry_run and executable:
                kestractl.upload(executable, client.settings, namespace, file, name)
            elif not dry_run:
                client.upload(namespace, name, file.read_bytes())
            outcome.files.append(name)
            progress(f"file  {name}")
        for (namespace, key), text in bundle.kv.items():
            if not dry_run:
                client.set_text(namespace, key, text)
            outcome.kv.append(key)
            progress(f"kv    {key}")
        for flow, source in zip(bundle.flows, sources, strict=True):
            _save(client, flow, source, activate, outcome)
            progress(f"flow  {flow.namespace}.{flow.id}")
    except Unavailable as error:
        done = f"{len(outcome.files)} of {len(bundle.files)} files and {len(outcome.flows)} of {len(sources)} flows"
        raise UserError(f"{error}. {done} are deployed: the same command completes it") from None
    return outcome


def _save(client: Client, flow: FlowFile, source: str, activate: bool, outcome: Outcome) -> None:
    triggers = flowfile.live_triggers(flow.document)
    if triggers and not activate and flowfile.live_triggers(client.flow(flow.namespace, flow.id) or {}):
        outcome.warnings.append(f"{flow.id} was active, and without --activate its triggers go off")
    saved = {} if outcome.dry_run else client.save_flow(flow.namespace, flow.id, source)
    outcome.flows.append(
        {
            "dag_id": flow.entry["dag_id"],
            "id": flow.id,
            "namespace": flow.namespace,
            "revision": saved.get("revision"),
            "triggers": ("on" if activate else "off") if triggers else None,
        }
    )


def _wrong_line(client: Client, flow: FlowFile) -> str | None:
    line = flow.entry.get("line")
    if not line or not client.line or line == client.line:
        return None
    return f"written for Kestra {line}, but the server is {client.version}; migrate again with --kestra {client.line}"


def _invalid(client: Client, flow: FlowFile, source: str, installed: set[str]) -> str | None:
    types = {plugin["type"] for plugin in flowfile.plugins(flow.document)}
    missing = sorted(name for name in types if name.lower() not in installed)
    constraints = client.validate(source).get("constraints")
    # The list of plugins leaves out internal types, so it only explains a refusal.
    if constraints and missing:
        return "the server lacks " + "; ".join(f"{name} ({_remedy(name)})" for name in missing)
    return f"the server refuses it: {' '.join(str(constraints).split())}" if constraints else None


def _remedy(name: str) -> str:
    parts = name.split(".")
    if parts[:3] != ["io", "kestra", "plugin"] or len(parts) < 5 or parts[3] == "core":
        return "check its spelling"
    family = {"scripts": f"script-{parts[4]}", "jdbc": f"jdbc-{parts[4].replace('postgresql', 'postgres')}"}
    return f"install plugin-{family.get(parts[3], parts[3])}"


def _unmet_needs(client: Client, bundle: Bundle) -> list[str]:
    secrets: dict[str, set[str]] = {}
    keys = set()
    for flow in bundle.flows:
        needs = flow.entry.get("needs", {})
        secrets.setdefault(flow.namespace, set()).update(
            name for name, source in needs.get("secrets", {}).items() if not source.get("optional")
        )
        keys |= {(flow.namespace, key) for key, source in needs.get("kv", {}).items() if not source.get("optional")}
    absent = set()
    for namespace, names in secrets.items():
        if names and (known := client.secret_names(namespace)) is not None:
            absent |= names - known
    unset = sorted({key for namespace, key in keys - bundle.kv.keys() if not _has_key(client, namespace, key)})
    warnings = []
    if absent:
        listed = ", ".join(f"SECRET_{name}" for name in sorted(absent))
        warnings.append(f"the server lacks {listed}; `airflow2kestra secrets` prints the lines to start it with")
    if unset:
        warnings.append(f"the KV store lacks {', '.join(unset)}; pass --variables with an export that has them")
    return warnings


def _has_key(client: Client, namespace: str, key: str) -> bool:
    """`kv()` also looks in the parent namespaces."""
    parent = namespace.rpartition(".")[0]
    return client.kv(namespace, key) is not None or bool(parent and _has_key(client, parent, key))


def _links_left_behind(client: Client, bundle: Bundle) -> list[str]:
    sent = {flow.entry["dag_id"] for flow in bundle.flows}
    return [
        f"{flow.id} is linked to DAG {dag_id}, which is neither in this deployment nor on the server"
        for flow in bundle.flows
        for dag_id in sorted({link["dag_id"] for link in flow.entry.get("links", ())} - sent)
        if client.flow(flow.namespace, flow_id(dag_id)) is None
    ]
