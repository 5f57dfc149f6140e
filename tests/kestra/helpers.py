import json
import textwrap

from airflow2kestra.cli import main

AWKWARD = "a\"b'c {{ x }} {% y %} {# z 100% me@host/#?\nsecond line 日本語 😀 \\n\t "
CONNECTION = {"conn_type": "postgres", "host": "db.example.invalid", "login": "awkward-user", "password": AWKWARD}


def write_migration(folder, namespace, flows, files=None):
    """`flows` maps a DAG id to the body of its flow, or to that and further keys of its manifest entry."""
    entries = []
    for dag_id, flow in flows.items():
        body, extra = (flow, {}) if isinstance(flow, str) else flow
        path = folder / "flows" / f"{dag_id}.yaml"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"id: {dag_id}\nnamespace: {namespace}\n{textwrap.dedent(body)}")
        entry = {"dag_id": dag_id, "id": dag_id, "source": "dag.py", "flow": f"flows/{dag_id}.yaml", "files": []}
        entries.append({**entry, "grade": "exact", "tasks": {}, "findings": [], "wave": 1, **extra})
    for name, content in (files or {}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    (folder / "migration.json").write_text(json.dumps({"format": 1, "namespace": namespace, "flows": entries}))
    return folder


def call(capsys, *arguments):
    status = main([str(argument) for argument in arguments])
    return status, *capsys.readouterr()


def source(kind, name, optional=False):
    return {"kind": kind, "id": name, "optional": optional}
