"""Run by Airflow 2's own Python: `on_airflow.py ORDERS RESULT.json DAG_FILE...`, with AIRFLOW_HOME set.

Airflow's own code decides what is ready, runs each task and judges the run. This program only chooses which ready
task goes next, which a scheduler leaves to chance. Trying several orders shows which outcomes are a race.
"""

import json
import logging
import random
import sys
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from airflow.models import DagBag
from airflow.utils import db, timezone
from airflow.utils.session import create_session


def settled(run):
    """The tasks that are ready, once Airflow has marked all that it can."""
    seen = None
    while True:
        with create_session() as session:
            run.refresh_from_db(session)
            ready, _ = run.update_state(session=session, execute_callbacks=False)
            session.merge(run)
        states = {(ti.task_id, ti.map_index): ti.state for ti in run.get_task_instances()}
        if states == seen:
            return ready, states
        seen = states


def play(dag, order):
    """The outcome of one run, and whether there ever was a choice of tasks."""
    moment = timezone.utcnow() - timedelta(days=1)
    run = dag.create_dagrun(run_id=f"manual__{moment.isoformat()}", state="running", execution_date=moment)
    chance, ran, choice = random.Random(order), set(), False
    # Even orders hold one task back for as long as others are ready, which brings rare races out.
    rank = {name: chance.random() for name in sorted(dag.task_ids)}
    while True:
        ready, states = settled(run)
        if not ready:
            break
        choice |= len(ready) > 1
        ready.sort(key=lambda ti: (ti.task_id, ti.map_index))
        ti = min(ready, key=lambda ti: rank[ti.task_id]) if order % 2 == 0 else chance.choice(ready)
        ran.add(ti.task_id)
        ti.try_number += 1
        with create_session() as session:
            session.merge(ti)
        with suppress(Exception):
            ti._run_raw_task()
    words = {name: {str(state) for (task, _), state in states.items() if task == name} for name in dag.task_ids}
    first = ("None", "failed", "upstream_failed", "success", "skipped")
    tasks = {name: min(found, key=first.index) for name, found in sorted(words.items())}
    return {"state": str(run.state), "ran": sorted(ran), "tasks": tasks}, choice


def main(orders, result, *files):
    logging.disable(logging.CRITICAL)
    db.initdb(load_connections=False)
    found = {}
    for file in files:
        bag = DagBag(file, include_examples=False)
        if bag.import_errors:
            sys.exit(f"{file}: {bag.import_errors}")
        (dag,) = bag.dags.values()
        outcomes = found[dag.dag_id] = []
        for order in range(int(orders)):
            outcome, choice = play(dag, order)
            outcomes += [outcome] * (outcome not in outcomes)
            if not choice:
                break
    Path(result).write_text(json.dumps(found))


if __name__ == "__main__":
    main(*sys.argv[1:])
