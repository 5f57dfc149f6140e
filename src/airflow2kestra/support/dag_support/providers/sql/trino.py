"""Trino and Presto, whose clients take the same arguments."""

from __future__ import annotations

import importlib
from pathlib import Path
from typing import Any

from ...exceptions import AirflowException
from .._values import picked
from . import DRIVERS
from .hook import _NativeCellsHook


class _EngineHook(_NativeCellsHook):
    strip_semicolon = True
    placeholder = "?"

    def _connect(self, client: str, **options: Any) -> Any:
        auth, dbapi, transaction = (
            importlib.import_module(f"{client}.{name}") for name in ("auth", "dbapi", "transaction")
        )
        db, extra = self.connection, self.connection_extra
        if db.password:
            options["auth"] = auth.BasicAuthentication(db.login, db.password)
        elif extra.get("auth") == "jwt":
            token = extra.get("jwt__token") or Path(extra["jwt__file"]).read_text(encoding="ascii")
            options["auth"] = auth.JWTAuthentication(token)
        elif extra.get("auth") == "certs":
            files = extra["certs__client_cert_path"], extra["certs__client_key_path"]
            options["auth"] = auth.CertificateAuthentication(*files)
        elif extra.get("auth"):
            raise AirflowException(f"The connection {self.get_conn_id()} uses {extra['auth']}, which is not supported")
        return dbapi.connect(
            host=db.host,
            port=db.port,
            user=db.login,
            schema=db.schema,
            source=extra.get("source", "airflow"),
            http_scheme=extra.get("protocol", "http"),
            catalog=extra.get("catalog", "hive"),
            isolation_level=getattr(transaction.IsolationLevel, extra.get("isolation_level", "AUTOCOMMIT").upper()),
            **options,
        )

    def _verify(self) -> Any:
        verify = self.connection_extra.get("verify", True)
        return {"true": True, "false": False}.get(str(verify).lower(), verify)


class TrinoHook(_EngineHook):
    conn_name_attr = "trino_conn_id"
    default_conn_name = "trino_default"
    conn_type = "trino"
    requires = (DRIVERS["trino"],)

    def get_conn(self) -> Any:
        passed = ("session_properties", "client_tags", "timezone", "extra_credential", "roles")
        return self._connect("trino", verify=self._verify(), **picked(self.connection_extra, *passed))


class PrestoHook(_EngineHook):
    conn_name_attr = "presto_conn_id"
    default_conn_name = "presto_default"
    conn_type = "presto"
    requires = (DRIVERS["presto"],)

    def get_conn(self) -> Any:
        conn = self._connect("prestodb")
        conn._http_session.verify = self._verify()
        return conn
