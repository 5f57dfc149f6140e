"""Providers' hooks, operators, sensors and notifiers under their Airflow names, on their real drivers."""

from __future__ import annotations

import importlib
from typing import Any

from ..exceptions import AirflowException

# Connection type to its hook, as "module:Class" below this package.
HOOKS = {
    "http": "http.hook:HttpHook",
    "https": "http.hook:HttpHook",
    "mssql": "sql.mssql:MsSqlHook",
    "mysql": "sql.mysql:MySqlHook",
    "odbc": "sql.odbc:OdbcHook",
    "oracle": "sql.oracle:OracleHook",
    "postgres": "sql.postgres:PostgresHook",
    "presto": "sql.trino:PrestoHook",
    "redshift": "sql.redshift:RedshiftSQLHook",
    "snowflake": "sql.snowflake:SnowflakeHook",
    "sqlite": "sql.sqlite:SqliteHook",
    "trino": "sql.trino:TrinoHook",
}


def hook_class(conn_type: str | None) -> Any:
    """The hook for a type of connection. Only then is its module imported, since few are copied beside a flow."""
    if conn_type not in HOOKS:
        raise AirflowException(f'Unknown hook type "{conn_type}"')
    module, _, name = HOOKS[conn_type].partition(":")
    try:
        return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    except ModuleNotFoundError as error:
        raise AirflowException(
            f"A connection of type {conn_type} needs dag_support/providers/{module.replace('.', '/')}.py, which is "
            "not among this task's files. Copy it from airflow2kestra/support, and add its driver to `dependencies`."
        ) from error
