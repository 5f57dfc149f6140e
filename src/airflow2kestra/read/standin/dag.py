"""The DAG, its parameters and the `@dag` decorator."""

import copy
import functools
import inspect
import re
from collections.abc import Callable
from typing import Any

from airflow2kestra.read.parse.session import ParseError, Stop, place, session
from airflow2kestra.read.standin.groups import TaskGroup, checked_id, current_group, open_dags, open_groups

NOT_SET: Any = type("NOTSET", (), {})()
_SUFFIX = re.compile(r"(.*)__(\d+)")
_POSITIONAL = {
    "1.10": ("description", "schedule_interval", "start_date", "end_date", "full_filepath", "template_searchpath"),
    "2": ("description", "schedule", "schedule_interval", "timetable", "start_date", "end_date", "full_filepath"),
    "3": ("description", "schedule", "start_date", "end_date"),
}
_UNSET = """description start_date end_date doc_md template_searchpath user_defined_macros user_defined_filters
    dagrun_timeout on_success_callback on_failure_callback sla_miss_callback access_control parent_dag timetable
    is_paused_upon_creation jinja_environment_kwargs render_template_as_native_obj is_subdag catchup"""


class Param:
    def __init__(self, default: Any = NOT_SET, description: str | None = None, **kwargs: Any) -> None:
        self.value = self.default = default
        self.description = description
        self.schema = kwargs.pop("schema") if "schema" in kwargs else kwargs

    def resolve(self, *args: Any, **kwargs: Any) -> Any:
        return self.value


class Params(dict[str, Any]):
    """Holds `Param`s, and like Airflow's gives their values when indexed."""

    def __init__(self, dict_obj: Any = None, suppress_exception: bool = False) -> None:
        super().__init__(dict.items(dict_obj) if type(dict_obj) is Params else dict_obj or {})

    def __getitem__(self, key: str) -> Any:
        found = super().__getitem__(key)
        return found.value if isinstance(found, Param) else found

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401


class DagParam:
    def __init__(self, current_dag: "DAG", name: str, default: Any = NOT_SET) -> None:
        self.name = name
        if default is not NOT_SET:
            current_dag.params[name] = default


class DAG:
    """Its keywords, and whatever is assigned to it later, are its attributes; `_given` names the keywords."""

    def __init__(self, dag_id: str, *args: Any, **kwargs: Any) -> None:
        if len(session.dags) >= session.options.max_dags:
            raise Stop(f"the file makes more than {session.options.max_dags:,} DAGs, which is the limit")
        given = dict(zip(_POSITIONAL[session.project.airflow], args, strict=False)) | kwargs
        spellings = [name for name in ("schedule", "schedule_interval", "timetable") if given.get(name) is not None]
        spellings = [name for name in spellings if given[name] is not NOT_SET]
        if len(spellings) > 1:
            raise ParseError(f"DAG {dag_id!r} is given both {spellings[0]} and {spellings[1]}")
        vars(self).update(given)
        self.dag_id = checked_id(dag_id, "DAG")
        self.default_args = _copied(dict(given.get("default_args") or {}))
        self.params = Params(given.get("params"))
        self.params.update(self.default_args.pop("params", None) or {})
        self.task_dict: dict[str, Any] = {}
        self.task_group_dict: dict[str, TaskGroup] = {}
        self.task_group = TaskGroup(None, dag=self)
        self._given, self._place, self._entered = list(given), place(), False
        self._ids: dict[str, int] = {}
        self._suffixes: dict[str, int] = {}
        self._outer_groups: list[list[TaskGroup]] = []
        session.dags.append(self)

    @staticmethod
    def current() -> "DAG | None":
        return open_dags[-1] if open_dags else None

    def __enter__(self) -> Any:
        open_dags.append(self)
        self._outer_groups.append(open_groups[:])
        open_groups[:] = [group for group in open_groups if group.dag is self]
        return self

    def __exit__(self, *error: object) -> None:
        open_dags.pop()
        open_groups[:] = self._outer_groups.pop()
        self._entered = True

    def __getattr__(self, name: str) -> Any:
        values = vars(self)
        if name in ("schedule", "schedule_interval", "normalized_schedule_interval"):
            return values.get("schedule", values.get("schedule_interval"))
        if name in ("start_date", "end_date"):
            return values.get("default_args", {}).get(name)
        if name in ("max_active_runs", "max_active_tasks", "concurrency"):
            return 16
        if name == "tags":
            return values.setdefault("tags", set() if session.project.airflow == "3" else [])
        if name == "timezone":
            import pendulum

            return getattr(self.start_date, "tzinfo", None) or pendulum.UTC
        known = {
            "fileloc": session.path,
            "full_filepath": session.path,
            "folder": session.path.rpartition("/")[0],
            "owner": values.get("default_args", {}).get("owner", "airflow"),
            "safe_dag_id": values.get("dag_id", "").replace(".", "__dot__"),
            "dag_display_name": values.get("dag_id"),
            "_dag_id": values.get("dag_id"),
        }
        if name in known or name in _UNSET.split():
            return known.get(name)
        if name.startswith(("get_", "following_", "previous_", "latest_", "log")):
            from airflow2kestra.read.parse.stubs import Stub

            return Stub(f"dag.{name}", "attribute", self, name)
        raise AttributeError(f"'DAG' object has no attribute {name!r}")

    def claim_id(self, name: str, what: str) -> None:
        if name in self._ids:
            raise ParseError(
                f"the {what} id {name!r} is used twice in DAG {self.dag_id!r}, first on line {self._ids[name]}"
            )
        self._ids[name] = place().line
        if match := _SUFFIX.fullmatch(name):
            self._suffixes[match[1]] = max(self._suffixes.get(match[1], 0), int(match[2]))

    def unused_id(self, label: str, group: TaskGroup | None = None) -> str:
        """`label`, or `label__1`, `label__2` and so on where it is taken."""
        group = group or current_group(self)
        if group.child_id(label) not in self._ids:
            return label
        core = match[1] if (match := _SUFFIX.fullmatch(label)) else label
        return f"{core}__{self._suffixes.get(group.child_id(core), 0) + 1}"

    def add_task(self, task: Any) -> None:
        record = task._record
        if self.task_dict.get(record.id) is task:
            return
        if len(self.task_dict) >= session.options.max_tasks:
            raise Stop(f"DAG {self.dag_id!r} has more than {session.options.max_tasks:,} tasks, which is the limit")
        if record.id in self.task_dict and session.project.airflow == "1.10":
            # Airflow 1.10 only warns, and goes on with the first task of that id.
            first = self.task_dict[record.id]._record
            first.notes.append(
                ("duplicate-task", f"The id is used again on line {record.place.line}; that task never runs.")
            )
            record.dag = self
            return
        self.claim_id(record.id, "task")
        self.task_dict[record.id], record.dag = task, self
        (record.group or self.task_group).add(task)

    def add_tasks(self, tasks: Any) -> None:
        for task in tasks:
            self.add_task(task)

    def __rshift__(self, other: Any) -> Any:
        self.add_tasks(other if isinstance(other, list | tuple) else [other])
        return other

    @property
    def tasks(self) -> list[Any]:
        return list(self.task_dict.values())

    @property
    def task_ids(self) -> list[str]:
        return list(self.task_dict)

    @property
    def roots(self) -> list[Any]:
        return [task for task in self.tasks if not task._record.upstream]

    @property
    def leaves(self) -> list[Any]:
        return [task for task in self.tasks if not task._record.downstream]

    @property
    def task(self) -> Any:
        from airflow2kestra.read.standin.taskflow import task

        return functools.partial(task, dag=self)

    def has_task(self, task_id: str) -> bool:
        return task_id in self.task_dict

    def has_task_group(self, task_group_id: str) -> bool:
        return task_group_id in self.task_group_dict

    def get_task(self, task_id: str, include_subdags: bool = False) -> Any:
        if task_id not in self.task_dict:
            raise ParseError(f"DAG {self.dag_id!r} has no task {task_id!r}")
        return self.task_dict[task_id]

    def set_dependency(self, upstream_task_id: str, downstream_task_id: str) -> None:
        self.get_task(upstream_task_id).set_downstream(self.get_task(downstream_task_id))

    def param(self, name: str, default: Any = NOT_SET) -> DagParam:
        return DagParam(self, name, default)

    def _nothing(self, *args: Any, **kwargs: Any) -> None:
        """Running and checking a DAG are no part of reading it."""

    test = cli = run = clear = validate = check_cycle = tree_view = set_edge_info = _nothing

    def __repr__(self) -> str:
        return f"<DAG: {self.dag_id}>"


def _copied(value: Any) -> Any:
    """A copy of nested lists and dicts, which later changes to the original do not reach."""
    if type(value) is dict:
        return {key: _copied(item) for key, item in value.items()}
    return copy.copy(value) if type(value) is list else value


def dag(dag_id: Any = "", *positional: Any, **options: Any) -> Any:
    def decorate(function: Callable[..., Any]) -> Callable[..., DAG]:
        at = place()

        @functools.wraps(function)
        def build(*args: Any, **kwargs: Any) -> DAG:
            bound = inspect.signature(function).bind(*args, **kwargs)
            bound.apply_defaults()
            with DAG(name or function.__name__, *positional, **options) as made:
                made._place = at
                if function.__doc__ and not made.doc_md:
                    made.doc_md = function.__doc__
                function(**{key: made.param(key, value) for key, value in bound.arguments.items()})
            return made  # type: ignore[no-any-return]

        return build

    name = "" if inspect.isfunction(dag_id) else dag_id
    return decorate(dag_id) if inspect.isfunction(dag_id) else decorate
