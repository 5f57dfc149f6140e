"""Writes what real Airflow makes of the probes: `<Airflow's python> tests/support/record.py`."""

import importlib
import json
import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from functools import partialmethod
from importlib.metadata import version
from pathlib import Path

import probes

GENERATION = int(version("apache-airflow")[0])
STANDARD = "airflow" if GENERATION == 2 else "airflow.providers.standard"
MODULES = [
    *(f"{STANDARD}.operators.{name}" for name in ("python", "bash", "empty", "latest_only", "weekday", "datetime")),
    *(f"{STANDARD}.sensors.{name}" for name in ("python", "bash", "date_time", "time_delta", "weekday")),
    *(["airflow.models", "airflow.hooks.base", "airflow.sensors.base"] if GENERATION == 2 else ["airflow.sdk"]),
    "airflow.decorators" if GENERATION == 2 else "airflow.sdk.exceptions",
    "airflow.exceptions",
]
NAMES = "AirflowSkipException AirflowFailException BaseHook Variable PokeReturnValue get_current_context"


def find(name):
    return next(getattr(module, name) for module in map(importlib.import_module, MODULES) if hasattr(module, name))


def build():
    """The DAG, in Airflow's words."""
    vars(probes.api).update({name: find(name) for name in NAMES.split()})
    options = {"user_defined_macros": probes.MACROS, "user_defined_filters": probes.FILTERS, "params": probes.PARAMS}
    start = probes.LOGICAL_DATE.replace(month=1)
    with find("DAG")("probes", schedule=probes.CRON, start_date=start, catchup=False, **options) as dag:
        made, last = {}, None
        for task_id, kind, arguments in probes.tasks(lambda task_id, key="return_value": made[task_id][key]):
            arms, expand = arguments.pop("arms", None), arguments.pop("expand", None)
            common = {"task_id": task_id, "trigger_rule": "all_done"}
            if expand:
                task = find("task")(arguments["python_callable"], **common).expand(**expand).operator
            else:
                task = find(kind)(**common, **arguments)
            made[task_id] = task.output
            if last:
                last >> task
            if arms:
                for arm in arms:
                    find("PythonOperator")(task_id=arm, python_callable=lambda: None, trigger_rule="all_done")
                for above, below in probes.edges_below(task_id, arms):
                    dag.set_dependency(above, below)
            # What follows a branch must not be skipped with its arms. It is many tasks later that `pull` reads them.
            last = last if arms else task
    return dag


def run_as_the_scheduler_would():
    """`dag.test` of Airflow 2 ends the whole run at a timeout or an exit, and does not mark its run as triggered."""
    module = importlib.import_module("airflow.models.dag")
    run_task = module._run_task

    def contained(**arguments):
        with suppress(BaseException):
            run_task(**arguments)

    module._run_task = contained
    module.DAG.create_dagrun = partialmethod(module.DAG.create_dagrun, external_trigger=True)


def main():
    with tempfile.TemporaryDirectory() as home:
        settings = {"AIRFLOW__CORE__LOAD_EXAMPLES": "False", "AIRFLOW__CORE__DAGS_FOLDER": home}
        settings["AIRFLOW__CORE__FERNET_KEY"] = ""
        os.environ.update(probes.ENVIRONMENT, **settings, AIRFLOW_HOME=home, PROBE_NOTES=f"{home}/notes")
        Path(home, "probe_dag.py").write_text("from record import build  # an airflow DAG\n\ndag = build()\n")
        subprocess.run([sys.executable, "-m", "airflow", "db", "migrate"], check=True)
        sys.path.append(home)
        if GENERATION == 2:
            run_as_the_scheduler_would()
        date = {"execution_date" if GENERATION == 2 else "logical_date": probes.LOGICAL_DATE}
        run = importlib.import_module("probe_dag").dag.test(**date, run_conf=probes.CONF)
        states = {}
        for ti in sorted(run.get_task_instances(), key=lambda ti: (ti.task_id, ti.map_index)):
            states.setdefault(ti.task_id, []).append(str(ti.state))
        recording = {"airflow": version("apache-airflow"), "states": states, "notes": probes.read_notes()}
    lines = ",\n".join(
        f' "{part}": {{\n'
        + ",\n".join(f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in sorted(recording[part].items()))
        + "\n }"
        for part in ("states", "notes")
    )
    text = f'{{\n "airflow": "{recording["airflow"]}",\n{lines}\n}}\n'
    Path(__file__).with_name(f"airflow{GENERATION}.json").write_text(text)


if __name__ == "__main__":
    main()
