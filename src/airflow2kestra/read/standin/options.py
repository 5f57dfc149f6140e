"""The keywords that every operator takes, and the checks that Airflow makes on them while parsing."""

import enum
from typing import Any

from airflow2kestra.read.parse.session import ParseError, session
from airflow2kestra.read.parse.symbols import settle

STRUCTURE = ("task_id", "dag", "task_group", "params", "default_args")
_NONE_BY_DEFAULT = """email retry_delay max_retry_delay start_date end_date sla execution_timeout on_execute_callback
    on_failure_callback on_success_callback on_retry_callback on_skipped_callback pre_execute post_execute resources
    run_as_user task_concurrency map_index_template max_active_tis_per_dag max_active_tis_per_dagrun executor
    executor_config inlets outlets doc doc_md doc_json doc_yaml doc_rst task_display_name logger_name retry_policy"""
OPTIONS: dict[str, Any] = dict.fromkeys(_NONE_BY_DEFAULT.split()) | {
    "owner": "airflow",
    "email_on_retry": True,
    "email_on_failure": True,
    "retries": 0,
    "retry_exponential_backoff": False,
    "depends_on_past": False,
    "ignore_first_depends_on_past": True,
    "wait_for_past_depends_before_skipping": False,
    "wait_for_downstream": False,
    "priority_weight": 1,
    "weight_rule": "downstream",
    "queue": "default",
    "pool": "default_pool",
    "pool_slots": 1,
    "trigger_rule": "all_success",
    "do_xcom_push": True,
    "multiple_outputs": False,
    "allow_nested_operators": True,
}
RENAMED_RULES = {"dummy": "always", "none_failed_or_skipped": "none_failed_min_one_success"}
RULES = """all_success all_failed all_done all_done_min_one_success all_done_setup_success all_skipped one_success
    one_failed one_done none_failed none_failed_min_one_success none_skipped always""".split()  # noqa: SIM905


def trigger_rule(options: dict[str, Any]) -> str:
    given = settle(options.get("trigger_rule", "all_success"))
    name = given.value if isinstance(given, enum.Enum) else given
    if not isinstance(name, str) or RENAMED_RULES.get(name, name) not in RULES:
        raise ParseError(f"{name!r} is not a trigger rule; Airflow knows {', '.join(RULES)}")
    return RENAMED_RULES.get(name, name)


def retries(options: dict[str, Any]) -> int:
    given = options.get("retries", session.config("core", "default_task_retries", "0"))
    try:
        return max(0, int((given if type(given) is not str else settle(given)) or 0))
    except (TypeError, ValueError):
        raise ParseError(f"retries must be a whole number, and {given!r} is not") from None


def check_arguments(operator: str, record: Any) -> None:
    trigger_rule(record.options)
    given = {name for name, value in record.base_arguments.items() if value is not None}
    if operator.startswith("ExternalTaskSensor"):
        for pair in (("execution_delta", "execution_date_fn"), ("external_task_id", "external_task_ids")):
            if given.issuperset(pair):
                raise ParseError(f"task {record.id!r} is given both {pair[0]} and {pair[1]}; Airflow takes only one")
    if "python_callable" in given and not callable(function := record.base_arguments["python_callable"]):
        raise ParseError(f"python_callable of task {record.id!r} is of type {type(function).__name__}, not a function")
    if operator.endswith("PythonOperator") and record.base_arguments.get("python_callable", True) is None:
        raise ParseError(f"python_callable of task {record.id!r} is None; pass the function without calling it")
