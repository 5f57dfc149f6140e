"""MySQL's rows and types, as BigQuery loads them."""

from __future__ import annotations

import base64
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

from .._declare import declared
from ..sql.mysql import MySqlHook
from .sql_to_gcs import BaseSQLToGCSOperator

# By the type's number in MySQL's protocol.
_TYPES = dict.fromkeys((1, 2, 3, 8, 9, 13, 16), "INTEGER") | dict.fromkeys((0, 4, 5, 246), "FLOAT")
_TYPES |= dict.fromkeys((7, 10, 12), "TIMESTAMP") | {11: "TIME"}


@declared
class MySQLToGCSOperator(BaseSQLToGCSOperator):
    template_fields = ("mysql_conn_id", *BaseSQLToGCSOperator.template_fields)
    requires = MySqlHook.requires

    mysql_conn_id: str = "mysql_default"
    ensure_utc: bool = False

    def query(self) -> Any:
        cursor = MySqlHook(self.mysql_conn_id).get_conn().cursor()
        if self.ensure_utc:
            cursor.execute("SET time_zone = '+00:00'")
        cursor.execute(self.sql)
        return cursor

    def field_to_bigquery(self, field: Any) -> dict[str, str]:
        kind = _TYPES.get(field[1], "STRING")
        return {"name": field[0], "type": kind, "mode": "NULLABLE" if field[6] or kind == "TIMESTAMP" else "REQUIRED"}

    def convert_type(self, value: Any, schema_type: str | None, **kwargs: Any) -> Any:
        if isinstance(value, date):
            whole = isinstance(value, datetime) or schema_type == "DATE"
            return str(value if whole else datetime.combine(value, time.min))
        if isinstance(value, timedelta):
            return str((datetime.min + value).time())
        if isinstance(value, bytes):
            return int.from_bytes(value, "big") if schema_type == "INTEGER" else base64.b64encode(value).decode()
        return float(value) if isinstance(value, Decimal) else value


MySqlToGoogleCloudStorageOperator = MySQLToGCSOperator
