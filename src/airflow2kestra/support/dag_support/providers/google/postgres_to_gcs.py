"""PostgreSQL's rows and types, as BigQuery loads them."""

from __future__ import annotations

import json
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

from .._declare import declared
from ..sql.postgres import PostgresHook
from .sql_to_gcs import BaseSQLToGCSOperator

# By the type's OID.
_TYPES = {1114: "DATETIME", 1184: "TIMESTAMP", 1082: "DATE", 1083: "TIME", 16: "BOOL"}
_TYPES |= dict.fromkeys((20, 21, 23, 1005, 1007, 1016), "INTEGER") | dict.fromkeys((700, 701, 1700), "FLOAT")
_ARRAYS = (1005, 1007, 1009, 1016)


class _Streamed:
    """A cursor on the server, which describes its columns only once a row is fetched."""

    def __init__(self, cursor: Any) -> None:
        self._cursor, self._first = cursor, cursor.fetchmany(1)
        self.description, self.close = cursor.description, cursor.connection.close

    def __iter__(self) -> Any:
        yield from self._first
        yield from self._cursor


@declared
class PostgresToGCSOperator(BaseSQLToGCSOperator):
    template_fields = ("postgres_conn_id", *BaseSQLToGCSOperator.template_fields)
    requires = PostgresHook.requires

    postgres_conn_id: str = "postgres_default"
    use_server_side_cursor: bool = False
    cursor_itersize: int = 2000

    def query(self) -> Any:
        cursor = (
            PostgresHook(self.postgres_conn_id).get_conn().cursor("export" if self.use_server_side_cursor else None)
        )
        cursor.itersize = self.cursor_itersize
        cursor.execute(self.sql, self.parameters)
        return _Streamed(cursor)

    def field_to_bigquery(self, field: Any) -> dict[str, str]:
        mode = "REPEATED" if field[1] in _ARRAYS else "NULLABLE"
        return {"name": field[0], "type": _TYPES.get(field[1], "STRING"), "mode": mode}

    def convert_type(self, value: Any, schema_type: str | None, stringify_dict: bool = True, **kwargs: Any) -> Any:
        if isinstance(value, date):
            return value.timestamp() if isinstance(value, datetime) and value.tzinfo else value.isoformat()
        if isinstance(value, time):
            return str(timedelta(hours=value.hour, minutes=value.minute, seconds=value.second))
        if isinstance(value, dict) and stringify_dict:
            return json.dumps(value)
        return float(value) if isinstance(value, Decimal) else value


PostgresToGoogleCloudStorageOperator = PostgresToGCSOperator
