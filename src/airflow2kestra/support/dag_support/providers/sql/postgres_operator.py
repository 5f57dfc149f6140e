"""PostgreSQL's own operator, which `SQLExecuteQueryOperator` replaced."""

from __future__ import annotations

from typing import Any

from .._declare import declared
from .operators import SQLExecuteQueryOperator
from .postgres import PostgresHook


@declared
class PostgresOperator(SQLExecuteQueryOperator):
    conn_id_field = "postgres_conn_id"
    sql_connections: Any = ()
    requires = PostgresHook.requires

    postgres_conn_id: str = "postgres_default"
    runtime_parameters: dict[str, Any] | None = None

    def _new_hook(self, conn_id: str, params: dict[str, Any]) -> PostgresHook:
        options = " ".join(f"-c {name}={value}" for name, value in (self.runtime_parameters or {}).items())
        return PostgresHook(conn_id, **{"options": options or None, **params})
