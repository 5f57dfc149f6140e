"""What Airflow did with the random DAGs, and the comparison of another run with it."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

RECORDING = Path(__file__).parent / "airflow.json"


def on_airflow(python, files, orders):
    """For each DAG, the different outcomes that Airflow reached in this many orders of its tasks."""
    with tempfile.TemporaryDirectory() as home:
        settings = {"AIRFLOW_HOME": home, "AIRFLOW__CORE__LOAD_EXAMPLES": "False", "PYTHONWARNINGS": "ignore"}
        command = [python, Path(__file__).parent / "on_airflow.py", str(orders), f"{home}/result.json", *files]
        subprocess.run(command, env=os.environ | settings, check=True, stdout=subprocess.DEVNULL)
        return json.loads(Path(home, "result.json").read_text())


def recorded():
    return json.loads(RECORDING.read_text())


def record(outcomes):
    lines = [f"{json.dumps(name)}: {json.dumps(found)}" for name, found in outcomes.items()]
    RECORDING.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def facts(outcome):
    ran = {f"{name} ran": name in outcome["ran"] for name in outcome["tasks"]}
    return {"the run": outcome["state"], **ran, **outcome["tasks"]}


def differences(outcomes, ours, overwritten=()):
    """What we did that Airflow did in none of its orders. Of the `overwritten` tasks, only whether they ran counts."""
    theirs = [facts(outcome) for outcome in outcomes]
    return [
        f"{what}: {value}, on Airflow {' or '.join(sorted({str(one[what]) for one in theirs}))}"
        for what, value in facts(ours).items()
        if what not in overwritten and all(one[what] != value for one in theirs)
    ]
