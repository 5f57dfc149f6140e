"""Choosing which tasks run. The choice is reported as the outputs `skip` and `branch`, and the flow follows it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from .. import _kestra
from ..exceptions import AirflowException
from ..logs import LoggingMixin
from ..models import BaseOperator


def _listed(choice: Any) -> list[Any]:
    if choice is None:
        return []
    return list(choice) if isinstance(choice, Iterable) and not isinstance(choice, str) else [choice]


class SkipMixin(LoggingMixin):
    def skip(self, *args: Any, tasks: Any = None, **where: Any) -> None:
        """Takes `(dag_run, execution_date, tasks)` as on Airflow 2, or `(ti, tasks)` as on 3."""
        if tasks is None:
            tasks = args[2] if len(args) > 2 else args[-1]
        ti = _kestra.running.context["ti"]
        if task_ids := [task.task_id for task in tasks]:
            self._report(ti, task_ids)
            ti.xcom_push("skipmixin_key", {"skipped": task_ids})

    def skip_all_except(self, ti: Any, branch_task_ids: Any) -> None:
        chosen, dag = _listed(branch_task_ids), ti.task.dag
        if wrong := [name for name in chosen if not isinstance(name, str) or (dag.graph and not dag.has_task(name))]:
            raise AirflowException(f"A branch must name tasks of the DAG, with their group's prefix. Not so: {wrong}")
        self.log.info("Following %s", chosen)
        if len(set(chosen)) == 1:
            ti.outputs["branch"] = chosen[0]
        children, followed = ti.task.downstream_task_ids, dag.relatives(chosen).union(chosen)
        self._report(ti, children - followed)
        if children:
            ti.xcom_push("skipmixin_key", {"followed": sorted(children & followed)})

    def _report(self, ti: Any, task_ids: Iterable[str]) -> None:
        ti.outputs["skip"] = sorted({*ti.outputs.get("skip", ()), *task_ids})
        if ti.outputs["skip"]:
            self.log.info("Skipping %s", ti.outputs["skip"])


class BranchMixIn(SkipMixin):
    def do_branch(self, context: Any, branches_to_execute: Any) -> Any:
        groups = context["dag"].groups
        chosen: list[Any] = []
        for name in _listed(branches_to_execute):
            chosen += groups.get(name, [name]) if isinstance(name, str) else [name]
        self.skip_all_except(context["ti"], chosen)
        return branches_to_execute


class BaseBranchOperator(BaseOperator, BranchMixIn):
    def choose_branch(self, context: Any) -> Any:
        raise NotImplementedError(f"{self.task_type} has no choose_branch method")

    def execute(self, context: Any) -> Any:
        return self.do_branch(context, self.choose_branch(context))
