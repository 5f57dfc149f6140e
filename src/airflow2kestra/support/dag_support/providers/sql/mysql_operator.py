"""MySQL's own operator, which `SQLExecuteQueryOperator` replaced."""

from __future__ import annotations

from typing import Any

from .._declare import declared
from .mysql import MySqlHook
from .operators import SQLExecuteQueryOperator


@declared
class MySqlOperator(SQLExecuteQueryOperator):
    conn_id_field = "mysql_conn_id"
    sql_connections: Any = ()
    requires = MySqlHook.requires

    mysql_conn_id: str = "mysql_default"

    def _new_hook(self, conn_id: str, params: dict[str, Any]) -> MySqlHook:
        return MySqlHook(conn_id, **params)
