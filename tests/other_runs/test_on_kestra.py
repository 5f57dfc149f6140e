"""Code that reads or starts other runs does on a real Kestra what record.py saw it do on Airflow."""

import json
import os
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.acceptance import blocks, server_secrets

NEEDED = ("KESTRACTL_HOST", "KESTRACTL_USERNAME", "TEST_INSTALLS")
pytestmark = pytest.mark.skipif(not all(map(os.environ.get, NEEDED)), reason=f"it needs {', '.join(NEEDED)}")
HERE = Path(__file__).parent


def recorded(airflow):
    return json.loads((HERE / f"airflow{airflow}.json").read_text("utf-8"))


@contextmanager
def deployed(name, airflow, folder):
    host, login, password = (os.environ[f"KESTRACTL_{part}"] for part in ("HOST", "USERNAME", "PASSWORD"))
    connection = {"conn_type": "http", "host": host, "login": login, "password": password}
    (export := folder / "connections.json").write_text(json.dumps({"kestra_api": connection}))
    migration = blocks.migrate(HERE / "dags" / name, folder / "out", blocks.namespace("runs"), airflow, None, export)
    server_secrets.point(migration, *server_secrets.load([server_secrets.needed(migration)[0]]))
    blocks.deploy(migration, activate=True)
    try:
        yield migration
    finally:
        blocks.remove(migration)


def outcome(migration, dag_id, execution_id):
    """Each task's state, and all that was printed."""
    execution = blocks.wait(execution_id)
    time.sleep(2)  # logs come a little after the end
    tasks = blocks.states(migration, dag_id, execution)["tasks"]
    lines = sorted(line for task in tasks.values() for line in task["printed"])
    return {name: task["state"] for name, task in tasks.items()}, lines


def started(migration):
    blocks.settle(migration)
    lines = [outcome(migration, "target", run)[1][0] for run in blocks.caused(migration, "target")]
    return sorted((json.loads(line.removeprefix(blocks.MARKER)) for line in lines), key=lambda run: run[0]["number"])


def test_earlier_runs_and_their_xcoms(tmp_path):
    with deployed("history.py", 2, tmp_path) as migration:
        for dag_id, fire_time, lines in recorded(2)["scheduled"]:
            assert outcome(migration, dag_id, blocks.start(migration, dag_id, fire_time=fire_time))[1] == lines


@pytest.mark.parametrize("airflow", [2, 3])
def test_runs_started_from_code(airflow, tmp_path):
    wanted = recorded(airflow)
    with deployed("starts.py", airflow, tmp_path) as migration:
        found = outcome(migration, "starter", blocks.start(migration, "starter"))
        assert (*found, started(migration)) == (wanted["states"], wanted["printed"], wanted["started"])


def test_a_task_that_waits_fails_with_its_run_and_a_mapped_one_starts_each(tmp_path):
    with deployed("starts.py", 2, tmp_path) as migration:
        states, _ = outcome(migration, "waiter", blocks.start(migration, "waiter"))
        assert states == {"wait": "failed", "each": "success"}
        assert [conf["number"] for conf, _ in started(migration)] == [6, 7, 9]
