"""Microsoft SQL Server, on pymssql."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .._declare import needs
from . import DRIVERS
from .hook import SQLALCHEMY, DbApiHook

_PRIMARY_KEY = """SELECT COL_NAME(c.object_id, c.column_id) FROM sys.indexes i
JOIN sys.index_columns c ON c.object_id = i.object_id AND c.index_id = i.index_id
WHERE i.is_primary_key = 1 AND i.object_id = OBJECT_ID(%s)"""


class MsSqlHook(DbApiHook):
    conn_name_attr = "mssql_conn_id"
    default_conn_name = "mssql_default"
    conn_type = "mssql"
    supports_autocommit = True
    requires = (DRIVERS["mssql"],)
    _quotes = "[]"

    def __init__(self, *args: Any, sqlalchemy_scheme: str | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._scheme = sqlalchemy_scheme

    def _options(self) -> dict[str, Any]:
        return {name: value for name, value in self.connection_extra.items() if name.lower() != "sqlalchemy_scheme"}

    def get_conn(self) -> Any:
        import pymssql

        db = self.connection
        login = {"server": db.host or "", "port": str(db.port or 1433), "user": db.login, "password": db.password}
        return pymssql.connect(**login, database=self.schema or db.schema or "", **self._options())

    @needs(SQLALCHEMY)
    def get_uri(self) -> str:
        scheme = self._scheme or self.connection_extra.get("sqlalchemy_scheme") or "mssql+pymssql"
        return self._uri(scheme, self.schema or self.connection.schema, self._options())

    def set_autocommit(self, conn: Any, autocommit: bool) -> None:
        conn.autocommit(autocommit)

    def get_autocommit(self, conn: Any) -> bool:
        return bool(conn.autocommit_state)

    def _is_reserved(self, word: str) -> bool:
        return True

    def _generate_insert_sql(
        self, table: str, values: Sequence[Any], target_fields: Any = None, replace: bool = False, **kwargs: Any
    ) -> str:
        if not replace:
            return super()._generate_insert_sql(table, values, target_fields)
        keys = [self._column(row[0]) for row in self.get_records(_PRIMARY_KEY, (table,))]
        columns = [self._column(field) for field in target_fields]
        updates = ", ".join(f"target.{column} = source.{column}" for column in columns if column not in keys)
        return (
            f"MERGE INTO {table} WITH (ROWLOCK) AS target "
            f"USING (SELECT {', '.join(f'%s AS {column}' for column in columns)}) AS source "
            f"ON {' AND '.join(f'target.{key} = source.{key}' for key in keys)} "
            f"{f'WHEN MATCHED THEN UPDATE SET {updates} ' if updates else ''}WHEN NOT MATCHED THEN "
            f"INSERT ({', '.join(columns)}) VALUES ({', '.join(f'source.{column}' for column in columns)});"
        )
