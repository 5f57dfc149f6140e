"""Writes what real Airflow does with dags/: `<Airflow's python> tests/other_runs/record.py`.

The runs that a task starts are noted and not played.
"""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

HERE = Path(__file__).resolve().parent
# In this order, each by its fire time.
SCHEDULED = [
    ("source", "2026-03-01T06:00:00+00:00"),
    ("history", "2026-03-02T00:00:00+00:00"),
    ("source", "2026-03-02T06:00:00+00:00"),
    ("history", "2026-03-03T00:00:00+00:00"),
    ("history", "2026-03-04T00:00:00+00:00"),
]


def play(dag_id, fire_time):
    """Airflow 2. Its own code says what is ready, and runs it."""
    import pendulum
    from airflow.models import DagBag
    from airflow.utils.types import DagRunType

    dag = DagBag(include_examples=False).dags[dag_id]
    interval = dag.timetable.infer_manual_data_interval(run_after=pendulum.parse(fire_time))
    run = dag.create_dagrun("running", interval.start, run_type=DagRunType.SCHEDULED, data_interval=interval)
    run = dag.get_dagrun(run_id=run.run_id)  # as a worker gets it: from the database
    run.dag = dag
    while ready := run.update_state()[0]:
        for ti in ready:
            with suppress(Exception):
                ti._run_raw_task()


def start():
    from airflow.models import DagRun

    sys.path.append(str(HERE / "dags"))
    from starts import starter

    run = starter.test()
    states = {ti.task_id: str(ti.state) for ti in run.get_task_instances()}
    started = [[run.conf, run.logical_date.year == 2025] for run in DagRun.find("target")]
    print("RESULT", json.dumps({"states": states, "started": sorted(started, key=lambda run: run[0]["number"])}))


def main():
    generation = int(version("apache-airflow")[0])
    with tempfile.TemporaryDirectory() as home:
        settings = {"AIRFLOW__CORE__LOAD_EXAMPLES": "False", "AIRFLOW__CORE__DAGS_FOLDER": str(HERE / "dags")}
        os.environ.update(settings, AIRFLOW_HOME=home, PYTHONDONTWRITEBYTECODE="1")

        def lines(*words):
            done = subprocess.run([sys.executable, *words], capture_output=True, text=True, check=True)
            return done.stdout.splitlines()

        def marked(found, mark):
            return [line[line.index(mark) :].split("\x1b")[0].strip() for line in found if mark in line]

        lines("-m", "airflow", "db", "migrate")
        lines("-m", "airflow", "dags", "reserialize")
        found = lines(__file__, "start")
        recording = json.loads(marked(found, "RESULT ")[0][7:]) | {"printed": sorted(set(marked(found, "CASE ")))}
        if generation == 2:
            recording["scheduled"] = [[*run, sorted(marked(lines(__file__, *run), "CASE "))] for run in SCHEDULED]
    text = json.dumps({"airflow": version("apache-airflow"), **recording}, indent=1, ensure_ascii=False)
    (HERE / f"airflow{generation}.json").write_text(f"{text}\n", "utf-8")


if __name__ == "__main__":
    {1: main, 2: start, 3: lambda: play(*sys.argv[1:])}[len(sys.argv)]()
