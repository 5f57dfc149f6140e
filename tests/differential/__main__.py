"""Runs seeded random DAGs on real Airflow 2 and, migrated, on the Kestra at KESTRACTL_HOST, and compares the runs."""

import argparse
import os
import shlex
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.acceptance import blocks
from tests.differential import dags, outcomes

ORDERS, MORE_ORDERS = 4, 24


def on_kestra(migration, dag_id):
    run = blocks.states(migration, dag_id, blocks.wait(blocks.start(migration, dag_id)), logs=[])
    tasks = {name: task["state"] for name, task in run["tasks"].items()}
    return {"state": run["state"], "ran": [name for name in tasks if run["tasks"][name]["tries"]], "tasks": tasks}


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.differential", description=__doc__)
    parser.add_argument("seeds", nargs="*", type=int, default=range(200), help="default: 0 to 199")
    parser.add_argument("--airflow-python", default=os.environ.get("AIRFLOW2_PYTHON"), help="default: AIRFLOW2_PYTHON")
    parser.add_argument("--recorded", action="store_true", help="take Airflow's side from airflow.json")
    parser.add_argument("--record", action="store_true", help="keep Airflow's side in airflow.json")
    parser.add_argument("--options", default="", help="further arguments of migrate")
    parser.add_argument("-j", "--jobs", type=int, default=4, help="runs at once on Kestra")
    args = parser.parse_args()
    if not (args.recorded or args.airflow_python):
        parser.error("give --airflow-python or --recorded")
    work = Path(tempfile.mkdtemp(prefix="differential-"))
    folder, names = dags.write(work / "dags", args.seeds), [dags.name(seed) for seed in args.seeds]
    print(f"The DAGs and their flows are in {work}", flush=True)

    def airflow(chosen, orders):
        return outcomes.on_airflow(args.airflow_python, [folder / f"{name}.py" for name in chosen], orders)

    theirs = outcomes.recorded() if args.recorded else airflow(names, ORDERS)
    migration = blocks.migrate(folder, work / "out", blocks.namespace("random"), 2, options=shlex.split(args.options))
    blocks.deploy(migration)
    with ThreadPoolExecutor(args.jobs) as pool:
        ours = dict(zip(names, pool.map(lambda name: on_kestra(migration, name), names), strict=True))
    # Airflow starts a task with the rule `always` at once, and a branch above it may then mark it skipped.
    early = {dags.name(seed): [step.id for step in dags.steps(seed) if step.rule == "always"] for seed in args.seeds}

    def differences(name):
        skipped = [task for task in early[name] if any(one["tasks"][task] == "skipped" for one in theirs[name])]
        return outcomes.differences(theirs[name], ours[name], skipped)

    doubtful = list(filter(differences, names))
    if doubtful and args.airflow_python:
        for name, more in airflow(doubtful, MORE_ORDERS).items():
            theirs[name] += [outcome for outcome in more if outcome not in theirs[name]]
    if args.record:
        outcomes.record(theirs)
    wrong = {name: found for name in names if (found := differences(name))}
    for name, found in wrong.items():
        print(f"{name}: {'; '.join(found)}")
    races, tasks = sum(len(theirs[name]) > 1 for name in names), sum(len(run["tasks"]) for run in ours.values())
    print(f"{len(names) - len(wrong)} of {len(names)} DAGs ({tasks} tasks) agree; {races} hold a race on Airflow")
    if not wrong:
        blocks.remove(migration)
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
