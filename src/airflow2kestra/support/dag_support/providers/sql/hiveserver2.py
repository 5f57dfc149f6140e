"""HiveServer2, on PyHive."""

from __future__ import annotations

from contextlib import closing
from typing import Any

from .._declare import needs
from .._values import listed
from . import DRIVERS
from .hook import DbApiHook


class HiveServer2Hook(DbApiHook):
    conn_name_attr = "hiveserver2_conn_id"
    default_conn_name = "hiveserver2_default"
    conn_type = "hiveserver2"
    requires = (DRIVERS["hiveserver2"],)

    def get_conn(self, schema: str | None = None) -> Any:
        from pyhive.hive import connect

        db, extra = self.connection, self.connection_extra
        auth = extra.get("auth_mechanism") or extra.get("authMechanism", "NONE")
        return connect(
            host=db.host,
            port=db.port,
            auth=auth,
            kerberos_service_name=extra.get("kerberos_service_name", "hive") if auth == "KERBEROS" else None,
            username=db.login or ("airflow" if auth == "NONE" else None),
            password=db.password if auth in ("LDAP", "CUSTOM") else None,
            database=schema or self.schema or db.schema or "default",
        )

    def get_results(self, sql: Any, schema: str = "default", hive_conf: Any = None) -> dict[str, Any]:
        results: dict[str, Any] = {"data": [], "header": []}
        with closing(self.get_conn(schema)) as conn, closing(conn.cursor()) as cursor:
            for statement in [*(f"set {name}={value}" for name, value in (hive_conf or {}).items()), *listed(sql)]:
                cursor.execute(statement)
                if cursor.description and not statement.lstrip().lower().startswith("set "):
                    results["header"] = results["header"] or cursor.description
                    results["data"] += cursor.fetchall()
        return results

    def get_records(self, sql: Any, parameters: Any = None, schema: str = "default") -> Any:
        return self.get_results(sql, schema, parameters)["data"]

    @needs("pandas")
    def get_pandas_df(self, sql: str, schema: Any = "default", hive_conf: Any = None, **kwargs: Any) -> Any:  # type: ignore[override]
        import pandas

        results = self.get_results(sql, schema or "default", hive_conf)
        return pandas.DataFrame(results["data"], columns=[column[0] for column in results["header"]], **kwargs)
