"""Snowflake's own operators, which set the session's warehouse, role and schema."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .._declare import declared
from .checks import SQLCheckOperator, SQLIntervalCheckOperator, SQLValueCheckOperator
from .operators import BaseSQLOperator, SQLExecuteQueryOperator
from .snowflake import SnowflakeHook, as_records


@declared
class _OnSnowflake(BaseSQLOperator):
    conn_id_field = "snowflake_conn_id"
    sql_connections: Any = ()
    requires: Sequence[str] = SnowflakeHook.requires
    checked = "source"

    snowflake_conn_id: str = "snowflake_default"
    warehouse: str | None = None
    role: str | None = None
    schema: str | None = None
    authenticator: str | None = None
    session_parameters: dict[str, Any] | None = None

    def get_db_hook(self) -> SnowflakeHook:
        names = ("warehouse", "database", "role", "schema", "authenticator", "session_parameters")
        settings = {name: getattr(self, name) for name in names}
        return SnowflakeHook(self.snowflake_conn_id, **{**settings, **(self.hook_params or {})})


class SnowflakeOperator(_OnSnowflake, SQLExecuteQueryOperator):
    def _process_output(self, results: list[Any], descriptions: list[Any]) -> Any:
        return [as_records(rows, description) for rows, description in zip(results, descriptions)]


class SnowflakeCheckOperator(_OnSnowflake, SQLCheckOperator):
    pass


class SnowflakeValueCheckOperator(_OnSnowflake, SQLValueCheckOperator):
    pass


class SnowflakeIntervalCheckOperator(_OnSnowflake, SQLIntervalCheckOperator):
    pass
