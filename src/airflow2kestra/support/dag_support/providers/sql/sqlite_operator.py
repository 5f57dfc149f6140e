"""SQLite's own operator, which `SQLExecuteQueryOperator` replaced."""

from __future__ import annotations

from typing import Any

from .._declare import declared
from .operators import SQLExecuteQueryOperator
from .sqlite import SqliteHook


@declared
class SqliteOperator(SQLExecuteQueryOperator):
    conn_id_field = "sqlite_conn_id"
    sql_connections: Any = ()

    sqlite_conn_id: str = "sqlite_default"

    def _new_hook(self, conn_id: str, params: dict[str, Any]) -> SqliteHook:
        return SqliteHook(conn_id, **params)
