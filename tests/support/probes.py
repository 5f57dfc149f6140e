"""Tasks that run unchanged on real Airflow (`record.py`) and on dag_support (`replay.py`), and note what they see.

`api` holds the names of whichever of the two is running.
"""

import dataclasses
import enum
import json
import os
import sys
import time
from collections import namedtuple
from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from datetime import time as clock
from decimal import Decimal
from types import SimpleNamespace
from zoneinfo import ZoneInfo

api = SimpleNamespace()
LOGICAL_DATE = datetime(2026, 3, 4, 10, 30, tzinfo=UTC)
CRON = "0 3 * * *"
PARAMS = {"table": "orders", "size": 10}
CONF = {"size": 25, "ticket": "OPS-1"}
ENVIRONMENT = {
    "AIRFLOW_VAR_LIMITS": '{"rows": 8}',
    "AIRFLOW_VAR_STAGE": "prod",
    "AIRFLOW_CONN_PLAIN": "postgresql://etl:p%40ss%2Fword@DB.example:5432/ware%20house?sslmode=require&empty=",
    "AIRFLOW_CONN_BARE": "google-cloud-platform://",
    "AIRFLOW_CONN_NESTED": "spark://k8s://cluster.example:443?deploy-mode=cluster",
    "AIRFLOW_CONN_SOCKET": "postgres://%2Fvar%2FRun/db",
    "AIRFLOW_CONN_TYPED": 'http://api.example/?__extra__={"retries": 3}',
    "AIRFLOW_CONN_OBJECT": '{"conn_type": "https", "host": "https://api.example", "port": "8443", "extra": {"a": "b"}}',
}


def shown(value):
    """Like repr, but the same for a list and for Airflow's lazy sequences."""
    if isinstance(value, datetime):
        return f"{type(value).__name__}({value.isoformat()})"
    if isinstance(value, dict):
        return {repr(key): shown(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        return [type(value).__name__, *sorted(map(shown, value))]
    if isinstance(value, Sequence) and not isinstance(value, str | bytes):
        return ["tuple" if isinstance(value, tuple) else "list", *map(shown, value)]
    return repr(value)


def note(label, value):
    with open(os.environ["PROBE_NOTES"], "a") as notes:
        print(json.dumps([label, shown(value)]), file=notes)


def attempt(label, function):
    try:
        note(label, function())
    except Exception:
        note(label, "raised")


Point = namedtuple("Point", "x y")


class Colour(enum.StrEnum):
    RED = "red"


@dataclasses.dataclass
class Invoice:
    total: int


VALUES = {
    "tuple": lambda: (1, (2, 3)),
    "tuple_inside": lambda: {"span": (3, 9), "rows": [(1, "a")]},
    "named_tuple": lambda: Point(1, 2),
    "sets": lambda: [{1, 2}, frozenset("a")],
    "keys": lambda: {1: "a", None: "b", False: "c", 2.5: "d"},
    "date_key": lambda: {date(2026, 1, 1): 1},
    "zoned": lambda: datetime(2026, 7, 1, 9, tzinfo=ZoneInfo("Asia/Tokyo")),
    "utc": lambda: datetime(2026, 7, 1, 9, 0, 0, 5, tzinfo=UTC),
    "naive": lambda: datetime(2026, 7, 1, 9),
    "pendulum": lambda: __import__("pendulum").datetime(2026, 7, 1, tz="Europe/Paris"),
    "others": lambda: [date(2026, 1, 2), timedelta(1, 2, 3), Decimal("19.99"), 2**53 + 1, Colour.RED, "日本語"],
    "falsy": lambda: 0,
    "own_tag": lambda: {"__type__": "set", "value": [1]},
    "bytes": lambda: b"raw",
    "time": lambda: clock(3),
    "object": object,
    "range": lambda: range(3),
    "dataclass": lambda: Invoice(3),
}
TEMPLATES = [
    "{{ ds }} {{ ts }} {{ ts_nodash }} {{ ts_nodash_with_tz }} {{ logical_date }} {{ task_instance_key_str }}",
    "{{ data_interval_start }} {{ data_interval_end.in_timezone('Asia/Tokyo').format('YYYY/MM/DD HH') }}",
    "{{ logical_date | ds }} {{ logical_date | ds_nodash }} {{ logical_date | ts }} {{ logical_date | ts_nodash }}",
    "{{ logical_date | ts_nodash_with_tz }} {{ none | ds }}",
    "{{ prev_ds }} {{ next_ds }} {{ yesterday_ds_nodash }} {{ tomorrow_ds }} {{ execution_date }}",
    "{{ macros.ds_add(ds, -5) }} {{ macros.ds_format(ds, '%Y-%m-%d', '%d.%m.') }} {{ macros.timedelta(1) }}",
    "{{ (logical_date + macros.dateutil.relativedelta.relativedelta(months=-1)).day }} {{ macros.json.dumps([1]) }}",
    "{{ params }} {{ dag_run.conf }} {{ dag_run.run_type }}",
    "{{ var.value.stage }} {{ var.json.limits.rows + 1 }} {{ var.value.get('no', 'x') }} {{ var['value']['stage'] }}",
    "{{ var.value.missing }}",
    "{{ conn.plain.host }} {{ conn.plain.extra_dejson.sslmode }} {{ conn.get('no', 'x') }}",
    "{{ conn.missing.host }}",
    "{{ unknown }}",
    "{{ params.unknown }}",
    "{% set rows = [] %}{% do rows.append(1) %}{{ rows }}\n",
    "{{ ''.__class__ }}",
    "{{ shout('a') }} {{ 'b' | twice }}",
    "{{ dag.dag_id }} {{ task.task_id }} {{ task.owner }} {{ ti.try_number }} {{ ti.map_index }} {{ dag.timezone }}",
    "{{ prev_start_date_success }} {{ prev_data_interval_end_success }}",
]
MACROS = {"shout": str.upper, "ds": "hidden by the context"}
FILTERS = {"twice": lambda text: text * 2}


def look_at_context(**context):
    stores = {"task_state_store", "asset_state_store"}
    note("context keys", sorted(set(context) - stores))
    for number, template in enumerate(TEMPLATES):
        attempt(f"template {number}", lambda text=template: context["task"].render_template(text, context))
    note("types", [type(context["logical_date"]).__name__, type(context["dag_run"].logical_date).__name__])
    note("environment", {k: v for k, v in os.environ.items() if "_CTX_" in k and "RUN_ID" not in k})
    note("current", api.get_current_context()["ti"].task_id)


def look_at_settings():
    for conn_id in ("plain", "bare", "nested", "socket", "typed", "object"):
        found = api.BaseHook.get_connection(conn_id)
        fields = ("conn_type", "host", "schema", "login", "password", "port", "extra_dejson")
        note(f"connection {conn_id}", [*(getattr(found, name) for name in fields), found.get_uri()])
    attempt("missing connection", lambda: api.BaseHook.get_connection("missing"))
    note("variables", [api.Variable.get("limits"), api.Variable.get("limits", deserialize_json=True)])
    note("default", api.Variable.get("missing", "{}", deserialize_json=True))
    attempt("missing variable", lambda: api.Variable.get("missing"))


def push(ti):
    ti.xcom_push("batch", "B-7")
    ti.xcom_push(key="nothing", value=None)
    note("own key", ti.xcom_pull(key="batch"))
    return "{{ ds }}"


def pull(ti):
    for number, arguments in enumerate(
        [
            {"task_ids": "push"},
            {"key": "batch"},
            {"task_ids": "push", "key": "missing", "default": 0},
            {"task_ids": "push", "key": "nothing", "default": 0},
            {"task_ids": ["push"]},
            {"task_ids": ["silent", "push", "one"]},
            {"task_ids": "one"},
            {"task_ids": "product"},
            {"task_ids": "product", "map_indexes": 2},
            {"task_ids": "product", "map_indexes": [3, 0, 9]},
            {"task_ids": "product", "map_indexes": 9, "default": "none"},
            {"task_ids": "some"},
            {"task_ids": "empty"},
            {"task_ids": "split", "key": "a"},
            {"task_ids": "quiet"},
            {"task_ids": "bash_last_line"},
            {"task_ids": "bash_no_output"},
            {"task_ids": "bash_processed"},
            {"task_ids": "sensor_value"},
            {"task_ids": "branch"},
            {"task_ids": "weekday"},
            {"task_ids": "nowhere", "key": "skipmixin_key"},
            {"task_ids": "circuit"},
            {"task_ids": "fails_after_push", "key": "left"},
        ]
    ):
        attempt(f"pull {number} {arguments}", lambda given=arguments: ti.xcom_pull(**given))
    for name in VALUES:
        attempt(f"value {name}", lambda task_id=f"value_{name}": ti.xcom_pull(task_ids=task_id))


def raises(error):
    def task(ti):
        note(f"{ti.task_id} try", ti.try_number)
        ti.xcom_push("left", ti.try_number)
        raise error

    return task


def callbacks(task_id):
    def callback(event):
        return lambda context: note(f"{task_id} callback", [event, "exception" in context and event != "skipped"])

    events = ("execute", "success", "retry", "failure", "skipped")
    return {f"on_{event}_callback": callback(event) for event in events}


def swallow_timeout():
    try:
        time.sleep(20)
    except Exception:
        note("swallowed", True)


def odd_only(number):
    if number % 2 == 0:
        raise api.AirflowSkipException
    return number


def noting(label):
    return lambda *args, **kwargs: note(label, args)


def tasks(output):
    """Each task's id, class name and arguments, in running order. `output(task_id, key)` is its XComArg."""

    def python(task_id, function, **more):
        return task_id, "PythonOperator", {"python_callable": function, **more}

    def bash(task_id, command, **more):
        return task_id, "BashOperator", {"bash_command": command, **more}

    def sensor(task_id, function, **more):
        return task_id, "PythonSensor", {"python_callable": function, "poke_interval": 0.1, "timeout": 0.2, **more}

    yield python("context", look_at_context, params={"table": "task's own", "size": 1})
    yield python("settings", look_at_settings)
    yield python("push", push)
    yield python("silent", lambda: None)
    yield python("quiet", lambda: 1, do_xcom_push=False)
    yield python("split", lambda: {"a": 1, "b": [2]}, multiple_outputs=True)
    yield python("split_list", lambda: [1], multiple_outputs=True)
    yield python("reserved", lambda ds: None, op_args=[1])
    yield python("unnamed_kwarg", lambda a: note("unnamed", a), op_kwargs={"a": "{{ ds }}", "b": 2})
    nested = [output("push"), {"k": ("{{ ds_nodash }}", output("split", "b"))}, output("silent"), output("split", "z")]
    yield python("arguments", noting("arguments"), op_args=nested)
    for name, make in VALUES.items():
        yield python(f"value_{name}", lambda *, make=make: make())

    retried = {"retries": 1, "retry_delay": timedelta(0)}
    for task_id, error in {
        "fails_after_push": ValueError(),
        "skips": api.AirflowSkipException(),
        "fails_for_good": api.AirflowFailException(),
        "exits_0": SystemExit(0),
        "exits_3": SystemExit(3),
    }.items():
        yield python(task_id, raises(error), **retried, **callbacks(task_id))
    yield python("bad_callback", lambda: None, on_success_callback=[lambda context: 1 / 0, lambda c: note("next", 1)])
    yield python("times_out", swallow_timeout, execution_timeout=timedelta(seconds=0.3), **callbacks("times_out"))
    yield python("bad_template", sys.exit, op_args=["{{ unknown }}"], **callbacks("bad_template"))
    hooks = {"pre_execute": lambda context: note("hooks", "pre"), "post_execute": lambda c, got: note("hooks", got)}
    yield python("hooks", lambda: 5, **hooks, **callbacks("hooks"))

    yield bash("bash_last_line", 'false; echo first; echo "  $A|$PROBE_NOTES|$(ls -A)  " >&2', env={"A": "{{ ds }}"})
    yield bash("bash_no_output", "true")
    yield bash("bash_processed", "echo $A$AIRFLOW_VAR_STAGE", env={"A": "1"}, append_env=True, output_processor=list)
    yield bash("bash_99", "exit 99")
    yield bash("bash_99_fails", "exit 99", skip_on_exit_code=None)
    yield bash("bash_codes", "exit 4", skip_on_exit_code=[3, 4])
    yield bash("bash_no_cwd", "true", cwd="/no/such/folder")
    yield bash("bash_no_file", "missing.sh")

    yield sensor("sensor_value", lambda: api.PokeReturnValue(True, {"rows": 3}))
    yield sensor("sensor_timeout", lambda: False, **retried, **callbacks("sensor_timeout"))
    yield sensor("sensor_soft", lambda: False, soft_fail=True)
    yield sensor("sensor_soft_error", lambda: 1 / 0, soft_fail=True)
    yield sensor("sensor_silent", lambda: 1 / 0, silent_fail=True)
    yield sensor("sensor_never", lambda: 1 / 0, never_fail=True)
    yield "sensor_bash", "BashSensor", {"bash_command": "exit 2", "retry_exit_code": 1, **retried}
    yield "sensor_moment", "DateTimeSensor", {"target_time": "{{ logical_date }}"}
    yield "sensor_delta", "TimeDeltaSensor", {"delta": timedelta(hours=1)}
    on_day = {"use_task_logical_date": True, "timeout": 0, "poke_interval": 0}
    yield "sensor_day", "DayOfWeekSensor", {"week_day": "Wednesday", **on_day}
    yield "sensor_other_day", "DayOfWeekSensor", {"week_day": {"monday", "friday"}, **on_day}

    arms = ("a", "b", "c", "d")
    for task_id, kind, arguments in [
        ("branch", "BranchPythonOperator", {"python_callable": lambda: "branch_a"}),
        ("branch_all", "BranchPythonOperator", {"python_callable": lambda: ["branch_all_a", "branch_all_b"]}),
        ("nowhere", "BranchPythonOperator", {"python_callable": lambda: None}),
        ("circuit", "ShortCircuitOperator", {"python_callable": lambda: 0}),
        ("near", "ShortCircuitOperator", {"python_callable": list, "ignore_downstream_trigger_rules": False}),
        ("latest", "LatestOnlyOperator", {}),
        ("weekday", "BranchDayOfWeekOperator", {"week_day": "wednesday"}),
        ("morning", "BranchDateTimeOperator", {"target_lower": clock(9), "target_upper": clock(11)}),
        ("night", "BranchDateTimeOperator", {"target_lower": clock(22), "target_upper": clock(11)}),
    ]:
        if kind.startswith("BranchDa"):
            choice = {"follow_task_ids_if_true": f"{task_id}_a", "follow_task_ids_if_false": f"{task_id}_b"}
            arguments = {**arguments, **choice, "use_task_logical_date": True}
        yield task_id, kind, {**arguments, "arms": [f"{task_id}_{arm}" for arm in arms]}
    yield "branch_unknown", "BranchPythonOperator", {"python_callable": lambda: "no_such_task"}
    yield "branch_number", "BranchPythonOperator", {"python_callable": lambda: 7}

    yield python("numbers", lambda: [1, 2, 3])
    yield python("texts", lambda: ["{{ ds }}"])
    yield python("none", list)
    yield python("pairs", lambda: {"x": 1, "y": 2})
    numbers, texts = output("numbers"), output("texts")
    for task_id, function, expand in [
        ("product", lambda a, b: f"{a}{b}", {"a": output("pairs"), "b": ["{{ ds }}", "z"]}),
        ("one", lambda a: a, {"a": texts}),
        ("some", odd_only, {"number": numbers}),
        ("empty", lambda a: a, {"a": output("none")}),
        ("zipped", lambda a: list(a), {"a": numbers.zip(texts, fillvalue=0)}),
        ("joined", lambda a: a, {"a": numbers.concat(texts)}),
        ("converted", lambda a: a, {"a": numbers.map(odd_only)}),
    ]:
        yield python(task_id, function, expand=expand)
    gathered = [output(name) for name in ("product", "one", "some", "empty", "zipped", "joined", "converted")]
    yield python("gather", noting("gathered"), op_args=gathered)
    yield python("pull", pull)


def edges_below(task_id, arms):
    """a, b and c are children. c also follows a, and d follows b."""
    a, b, c, d = arms
    return [(task_id, a), (task_id, b), (task_id, c), (a, c), (b, d)]


def read_notes():
    notes = {}
    with open(os.environ["PROBE_NOTES"]) as lines:
        for label, value in map(json.loads, lines):
            notes.setdefault(label, []).append(value)
    return notes
