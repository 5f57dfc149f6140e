"""What Airflow says of the DAGs in one file. Importing this starts Airflow, once for all files."""

from __future__ import annotations

import itertools
import re
from typing import Any

from airflow import models, settings
from airflow.models.base import Base
from sqlalchemy import Column, Integer, Table

from . import contexts, fields
from .runs import Schedule, instant, row

try:
    from airflow.dag_processing.dagbag import DagBag
except ImportError:  # before Airflow 3.2
    from airflow.models.dagbag import DagBag

# Empty tables, so that a Variable or an earlier run is sought and not found.
models.import_all_models()
if "ab_user" not in Base.metadata.tables:  # Airflow 2's notes refer to a table of its web server
    Table("ab_user", Base.metadata, Column("id", Integer, primary_key=True))
Base.metadata.create_all(settings.engine)
settings.engine.dispose()

_DATES = ("ds", "ds_nodash", "run_id", "logical_date", "data_interval_start", "data_interval_end")
_DATES_ON_2 = ("prev_execution_date", "next_execution_date")
_RUNS_AT_A_DATE = 2  # one fires on the day, and the next covers it


def describe(job: dict[str, Any]) -> dict[str, Any]:
    examples = {"include_examples": False} if "include_examples" in DagBag.__init__.__code__.co_varnames else {}
    bag = DagBag(job["file"], safe_mode=False, **examples)
    errors = [str(error).strip() for error in bag.import_errors.values()]
    return {
        "version": contexts.VERSION,
        "error": re.split(r"\n(?=[\w.]+(?:: |$))", errors[0])[-1] if errors else None,
        "dags": {name: _dag(bag.dags[name], asked) for name, asked in job["dags"].items() if name in bag.dags},
        "ids": sorted(bag.dags),
    }


def _dag(dag: Any, asked: dict[str, Any]) -> dict[str, Any]:
    answer: dict[str, Any] = {
        # A task with the rule `always` waits for nobody.
        "graph": {task.task_id: sorted(task.upstream_task_ids) * (task.trigger_rule != "always") for task in dag.tasks},
        "timetable": type(dag.timetable).__name__,
        "templates": {},
        "samples": [],
    }
    for task in dag.tasks:
        if found := [[path, text] for path, text in fields.texts(task) if fields.is_template(task, text)]:
            answer["templates"][task.task_id] = found
    try:
        schedule = Schedule(dag)
        if vars(dag).get("parent_dag"):
            raise ValueError("a SubDAG runs only when its parent starts it")
        if "Continuous" in answer["timetable"]:
            raise ValueError("it fires when the run before has ended")
        answer.update(windows=schedule.windows(asked["now"], asked["coming"]), floating=schedule.floating)
        if answer["templates"] or asked["dates"]:
            answer["samples"] = _samples(dag, schedule, asked["past"], answer["templates"])
    except Exception as error:
        answer["schedule_error"] = f"{type(error).__name__}: {error}"
    return answer


def _samples(dag: Any, schedule: Schedule, dates: list[float], templates: dict[str, Any]) -> list[dict[str, Any]]:
    """Scheduled runs at each date, and runs that are started by hand."""
    runs = {}
    for date in dates if "Once" not in type(schedule.table).__name__ else ():
        for info in itertools.islice(schedule.runs(date, False), _RUNS_AT_A_DATE):
            if date <= row(info)[0] < schedule.now:
                runs[row(info)[0]] = (date, info.data_interval, info.run_after, info.logical_date)
    by_hand = [(date, schedule.manual(date), None, instant(date)) for date in (dates[-1:] if runs else dates)]
    return [_sample(dag, schedule, templates, *run) for run in (*runs.values(), *by_hand)]


def _sample(dag: Any, schedule: Schedule, templates: dict[str, Any], date: float, *run: Any) -> dict[str, Any]:
    interval, fired, logical = run
    sample: dict[str, Any] = {"date": date, "fired": fired and fired.timestamp(), "tasks": {}}
    plain = [task for task in dag.tasks if not _mapped(task)]
    for task in [task for task in plain if task.task_id in templates] or plain[:1]:
        found = templates.get(task.task_id, ())
        try:
            context = fields.masked(contexts.context(task, schedule.table, interval, fired, logical))
        except Exception as error:
            sample["error"] = f"{type(error).__name__}: {error}"
            sample["tasks"][task.task_id] = [{"error": sample["error"]}] * len(found)
            continue
        names = _DATES + _DATES_ON_2 * contexts.VERSION.startswith("2.")
        sample["dates"] = {name: str(context[name]) for name in names}
        answers = sample["tasks"][task.task_id] = [fields.rendered(task, text, context) for _, text in found]
        for answer, (_, text) in zip(answers, found):  # noqa: B905
            answer["steady"] = fields.rendered(task, text, context) == answer
    return sample


def _mapped(task: Any) -> bool:
    return hasattr(task, "partial_kwargs") or next(task.iter_mapped_task_groups(), None) is not None
