"""Airflow's own template context for a run that exists only in memory."""

from __future__ import annotations

import uuid
from datetime import datetime, timezone
from typing import Any

import airflow
from airflow.models import DagRun, TaskInstance
from airflow.utils.types import DagRunType

VERSION: str = airflow.__version__


def context(task: Any, timetable: Any, interval: Any, fired: Any, logical: Any) -> Any:
    """`fired` is None for a run that is started by hand."""
    kind = DagRunType.SCHEDULED if fired else DagRunType.MANUAL
    return (_two if VERSION.startswith("2.") else _three)(task, timetable, kind, interval, fired or logical, logical)


def _two(task: Any, timetable: Any, kind: Any, interval: Any, due: Any, logical: Any) -> Any:
    run = DagRun(
        dag_id=task.dag_id,
        run_id=timetable.generate_run_id(run_type=kind, logical_date=logical, data_interval=interval),
        run_type=kind.value,
        execution_date=_stored(logical),
        data_interval=tuple(map(_stored, interval)),
        external_trigger=kind == DagRunType.MANUAL,
        conf={},
    )
    instance = TaskInstance(task, run_id=run.run_id)
    instance.dag_run, instance.try_number = run, 1
    return instance.get_template_context()


def _three(task: Any, timetable: Any, kind: Any, interval: Any, due: Any, logical: Any) -> Any:
    from airflow.sdk.api.datamodels import _generated as api
    from airflow.sdk.execution_time.task_runner import RuntimeTaskInstance

    names = {
        "dag_id": task.dag_id,
        "run_id": timetable.generate_run_id(run_type=kind, run_after=due, data_interval=interval),
    }
    run = api.DagRun.model_construct(
        **names,
        logical_date=_stored(logical),
        data_interval_start=_stored(interval.start),
        data_interval_end=_stored(interval.end),
        run_after=_stored(due),
        run_type=api.DagRunType(kind.value),
        conf={},
        consumed_asset_events=[],
        partition_key=None,
    )
    instance = RuntimeTaskInstance.model_construct(
        **names, id=uuid.uuid4(), task_id=task.task_id, task=task, try_number=1, map_index=-1
    )
    instance._ti_context_from_server = api.TIRunContext.model_construct(dag_run=run, max_tries=task.retries)
    return instance.get_template_context()


def _stored(moment: Any) -> Any:
    """The plain datetime in UTC that the database gives back."""
    return datetime.fromtimestamp(moment.timestamp(), timezone.utc)  # noqa: UP017
