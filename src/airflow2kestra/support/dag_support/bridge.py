"""Runs a provider's real operator, which the task installs, with no scheduler and no Airflow database."""

from __future__ import annotations

import atexit
import importlib
import inspect
import logging
import os
import shutil
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from . import _kestra, exceptions
from .arguments import _fill
from .connections import Connection
from .logs import configure_logging
from .models import BaseOperator
from .operators.branch import BranchMixIn
from .templates import _environment
from .variables import Variable

# The runner carries these out. Every other keyword goes to the real operator.
_OURS = inspect.signature(BaseOperator.__init__).parameters.keys() - {"self", "attributes"}
_SHARED = ("task_id", "owner", "execution_timeout", "retries")
_ENDINGS = ("AirflowSkipException", "AirflowFailException", "AirflowSensorTimeout")


@cache
def _prepare() -> None:
    """Airflow reads its settings when it is imported, and looks for connections and Variables in the environment."""
    home = tempfile.mkdtemp(prefix="airflow-home-")
    atexit.register(shutil.rmtree, home, ignore_errors=True)
    os.environ.update(
        AIRFLOW_HOME=home,
        AIRFLOW__DATABASE__SQL_ALCHEMY_CONN=f"sqlite:///{home}/empty.db",
        AIRFLOW__CORE__FERNET_KEY="",
        AIRFLOW__CORE__LOAD_EXAMPLES="False",
        AIRFLOW__OPERATORS__DEFAULT_DEFERRABLE="False",
        AIRFLOW__LOGGING__COLORED_CONSOLE_LOG="False",
    )
    for conn_id, given in _kestra.read_object("kestra/connections.json").items():
        if given:
            os.environ[f"AIRFLOW_CONN_{conn_id.upper()}"] = Connection.get(conn_id).as_json()
    for key, given in _kestra.read_object("kestra/variables.json").items():
        if given is not None:
            os.environ[f"AIRFLOW_VAR_{key.upper()}"] = Variable.get(key)
    _kestra.guard_streams()
    with warnings.catch_warnings(record=True):
        importlib.import_module("airflow")
    _take_back_logging()


def _take_back_logging() -> None:
    configure_logging()
    for name in ("airflow", "airflow.task"):
        logger = logging.getLogger(name)
        logger.handlers, logger.propagate = [], True
    logging.root.handlers[0].addFilter(lambda record: "cannot be called outside" not in str(record.msg))
    if structlog := sys.modules.get("structlog"):  # Airflow 3 logs through it
        structlog.get_config()["processors"][:] = [_to_logging]


def _to_logging(logger: Any, method: str, event: dict[str, Any]) -> None:
    level = getattr(logging, "ERROR" if method == "exception" else method.upper(), logging.INFO)
    error = event.pop("exc_info", None)
    words = [str(event.pop("event", "")), *(f"{key}={value}" for key, value in event.items() if key != "logger_name")]
    logging.log(level, " ".join(words), exc_info=error)
    raise sys.modules["structlog"].DropEvent


def real(path: str) -> Any:
    """Airflow's own class or function at that dotted path: a hook, an argument's class, or a base for an operator."""
    _prepare()
    module, _, name = path.rpartition(".")
    return getattr(importlib.import_module(module), name)


@contextmanager
def _translated(task: _Bridged) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        raised: Any = error
        names = [kind.__name__ for kind in type(error).__mro__ if kind.__module__.startswith("airflow.")]
        if "TaskDeferred" in names:
            more = {"method": raised.method_name, **(raised.kwargs or {})}
            task.defer(trigger=raised.trigger, method_name="resume", kwargs=more, timeout=raised.timeout)
        for name in _ENDINGS:
            if name in names:
                raise getattr(exceptions, name)(*error.args) from error
        raise


class _Bridged(BaseOperator):
    original: Any  # a dotted path, or a class

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{name: value for name, value in kwargs.items() if name in _OURS})
        self._arguments = {name: value for name, value in kwargs.items() if name not in _OURS}
        if "do_xcom_push" in kwargs:  # an operator may have a default of its own
            self._arguments["do_xcom_push"] = kwargs["do_xcom_push"]
        self.operator: Any = None

    @property
    def task_type(self) -> str:
        return str(getattr(self.original, "__name__", self.original)).rpartition(".")[2]

    def __getattr__(self, name: str) -> Any:
        """Templates and callbacks that read `task.sql` reach the real operator."""
        if name in ("begin_check", "skip_all_except") or vars(self).get("operator") is None:
            raise AttributeError(name)
        return getattr(self.operator, name)

    def render_template_fields(self, context: Any, jinja_env: Any = None) -> None:
        ti = context["ti"]
        kind = real(self.original) if isinstance(self.original, str) else self.original
        arguments = _fill(self._arguments, context, lambda text: text, set(ti.resolved))
        if "deferrable" in arguments:
            arguments["deferrable"] = False
        if hasattr(kind, "poke"):
            # A bridged sensor waits in this process, since rescheduling takes a database.
            arguments["mode"] = "poke"
            ti.outputs["done"] = False
        dag = real("airflow.DAG")(self.dag_id, schedule=None)
        dag.render_template_as_native_obj = self.dag.render_template_as_native_obj
        self.operator = operator = kind(**{name: getattr(self, name) for name in _SHARED}, **arguments)
        operator.dag, operator.params = dag, self.params
        if hasattr(operator, "skip_all_except") and not hasattr(kind, "poke"):
            ti.outputs["skip"] = []
            for name in ("skip", "skip_all_except", "do_branch"):
                setattr(operator, name, getattr(BranchMixIn(), name))
        if self.dag.renderer:
            operator.get_template_env = lambda *args, **kwargs: _environment(self.dag)
            operator.resolve_template_files()
            fields, done = operator.template_fields, set(ti.resolved)
            operator._do_render_template_fields(operator, fields, context, _environment(self.dag), done)
        _take_back_logging()

    def _hook(self, name: str, *args: Any) -> None:
        # Airflow's own versions of these record lineage in its database.
        if not getattr(type(self.operator), name).__qualname__.startswith("BaseOperator."):
            with _translated(self):
                getattr(self.operator, name)(*args)

    def pre_execute(self, context: Any) -> None:
        super().pre_execute(context)
        self._hook("pre_execute", context)

    def post_execute(self, context: Any, result: Any = None) -> None:
        super().post_execute(context, result)
        self._hook("post_execute", context, result)

    def execute(self, context: Any) -> Any:
        return self.resume(context, "execute")

    def resume(self, context: Any, method: str, **kwargs: Any) -> Any:
        with _translated(self):
            return getattr(self.operator, method)(context, **kwargs)

    def on_kill(self) -> None:
        self.operator.on_kill()


def bridged(original: Any) -> type[BaseOperator]:
    """An operator for `run` that stands for the real one at this dotted path, or for a subclass of one."""
    return type("Bridged", (_Bridged,), {"original": original})
