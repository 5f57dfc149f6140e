"""Which rules are tried for a task, in order. The first that keeps its behaviour wins."""

from collections.abc import Callable, Iterator
from importlib import import_module

from airflow2kestra.model.dag import Task
from airflow2kestra.model.findings import Finding, Unsupported
from airflow2kestra.operators.job import Build, Declined, Job
from airflow2kestra.operators.placeholder import placeholder
from airflow2kestra.operators.work import Work
from airflow2kestra.passes.task_options import CALLBACKS
from airflow2kestra.pebble import Untranslatable

Rule = Callable[[Job], Work]

# Operator name to rule, as "module:function" in this package. A module is imported when a task needs it.
RULES = {
    "BashOperator": "bash:bash",
    "BranchPythonOperator": "python:plain_script",
    "DummyOperator": "empty:empty",
    "EmptyOperator": "empty:empty",
    "ExternalPythonOperator": "python:plain_script",
    "ExternalTaskMarker": "empty:marker",
    "ExternalTaskSensor": "external_task:sensor",
    "PythonOperator": "python:plain_script",
    "PythonVirtualenvOperator": "python:plain_script",
    "ShortCircuitOperator": "python:plain_script",
    "SubDagOperator": "subflow:subdag",
    "TriggerDagRunOperator": "subflow:trigger_dag_run",
}
_GENERAL = ("generic:operator_script", "generic:bridge")


def plan(build: Build, task: Task) -> tuple[Job, Work]:
    """A rule that leaves an argument or a callback behind gives way to a later one that does not."""
    problem = next((found for found in build.dag.findings if found.task == task.id and found.grade == "manual"), None)
    best: tuple[int, Job, Work] | None = None
    for rule in () if problem else _rules(build, task):
        if best and rule.__name__ == "bridge":
            break
        job = Job(build, task)
        try:
            work = rule(job)
        except Declined:
            continue
        except Untranslatable as error:
            message = f"{task.operator} becomes a Kestra task whose properties cannot spell {error}."
            problem = problem or Finding("template", "manual", message)
            continue
        except Unsupported as error:
            problem = error.finding
            continue
        lost = len(job.unread) + len(_lost_calls(job, work))
        if not lost:
            return job, work
        best = best if best and best[0] <= lost else (lost, job, work)
    if best:
        for name in sorted(best[1].unread):
            best[1].review("argument", f"The argument {name} of {task.operator} is not carried. Check what it did.")
        return best[1:]
    job = Job(build, task)
    return job, placeholder(job, problem or _no_rule(job))


def _rules(build: Build, task: Task) -> Iterator[Rule]:
    own = RULES.get(task.base_name)
    mapped = task.expansion or build.mapped_groups(task)
    for name in (*([own] if own and not task.custom and not mapped else []), *_GENERAL):
        module, _, function = name.partition(":")
        yield getattr(import_module(f"airflow2kestra.operators.{module}"), function)


def _lost_calls(job: Job, work: Work) -> list[str]:
    names = [name for name in (*CALLBACKS, "pre_execute", "post_execute") if name not in work.carries]
    options = job.task.options
    return [
        name for name in names if options.get(name) and not (name in CALLBACKS and job.build.unliftable(options[name]))
    ]


def _no_rule(job: Job) -> Finding:
    task = job.task
    base = f", which extends {task.base_name}" if task.custom else ""
    bridgeable = task.base.startswith("airflow.providers.") and not (
        task.custom or task.decorated or job.options.bridge
    )
    remedy = "Write the task by hand" + (", or migrate with --bridge to run it unchanged." if bridgeable else ".")
    return Finding("operator", "manual", f"There is no rule for {task.operator}{base}. {remedy}")
