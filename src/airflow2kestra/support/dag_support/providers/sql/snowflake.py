"""Snowflake, on its Python connector."""

from __future__ import annotations

import base64
from io import StringIO
from pathlib import Path
from typing import Any

from .._declare import needs
from .._values import picked, truthy, unprefixed
from . import DRIVERS
from .hook import DbApiHook

_SETTINGS = ("account", "warehouse", "database", "region", "role", "schema", "authenticator", "session_parameters")
_PASSED = ("host", "port", "token", "proxy_host", "proxy_port", "proxy_user", "proxy_password")
_SWITCHES = ("insecure_mode", "ocsp_fail_open", "json_result_force_utf8_decoding", "client_request_mfa_token")


def _private_key(extra: dict[str, Any], password: str | None) -> bytes:
    from cryptography.hazmat.primitives import serialization as keys

    text = extra.get("private_key_content") or Path(extra["private_key_file"]).read_text(encoding="ascii")
    pem = text.encode() if "-----BEGIN" in text else base64.b64decode(text)
    key = keys.load_pem_private_key(pem, password.strip().encode() if password else None)
    return bytes(key.private_bytes(keys.Encoding.DER, keys.PrivateFormat.PKCS8, keys.NoEncryption()))


def as_records(rows: Any, description: Any) -> Any:
    return rows and [dict(zip((column[0] for column in description), row)) for row in rows]


class SnowflakeHook(DbApiHook):
    conn_name_attr = "snowflake_conn_id"
    default_conn_name = "snowflake_default"
    conn_type = "snowflake"
    supports_autocommit = True
    requires = (DRIVERS["snowflake"],)
    _splits = True

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        vars(self).update({name: kwargs.get(name) for name in _SETTINGS})
        self.query_ids: list[str] = []
        self._unsplit = False

    def _get_conn_params(self) -> dict[str, Any]:
        db, extra = self.connection, unprefixed(self.connection_extra)
        stored = {"authenticator": "snowflake", **extra, "schema": db.schema}
        params = {name: getattr(self, name) or stored.get(name) or "" for name in _SETTINGS}
        params.update(user=db.login, password=db.password or "", **picked(extra, *_PASSED))
        params.update({name: truthy(value) for name, value in picked(extra, *_SWITCHES).items()})
        params["session_parameters"] = params["session_parameters"] or None
        if extra.get("private_key_content") or extra.get("private_key_file"):
            params["private_key"] = _private_key(extra, params.pop("password"))
        elif params["authenticator"] == "programmatic_access_token":
            params["token"] = db.password
        return params

    def get_conn(self) -> Any:
        from snowflake import connector

        return connector.connect(**self._get_conn_params())

    @needs("snowflake-sqlalchemy")
    def get_uri(self) -> str:
        from snowflake.sqlalchemy import URL

        params = picked(self._get_conn_params(), *_SETTINGS[:-1], "user", "password", "host", "port")
        return str(URL(**{name: value for name, value in params.items() if value}))

    @needs("snowflake-sqlalchemy")
    def get_sqlalchemy_engine(self, engine_kwargs: dict[str, Any] | None = None) -> Any:
        options = dict(engine_kwargs or {})
        beside_uri = picked(self._get_conn_params(), "session_parameters", "private_key", "token", *_SWITCHES)
        options["connect_args"] = {**options.get("connect_args", {}), **beside_uri}
        return super().get_sqlalchemy_engine(options)

    def set_autocommit(self, conn: Any, autocommit: bool) -> None:
        # AUTOCOMMIT among the session's parameters wins over a default of False.
        if autocommit or "AUTOCOMMIT" not in map(str.upper, self._get_conn_params()["session_parameters"] or ()):
            conn.autocommit(autocommit)
        conn.autocommit_mode = autocommit

    def get_autocommit(self, conn: Any) -> bool:
        return bool(getattr(conn, "autocommit_mode", False))

    def _statements(self, sql: str, split: bool) -> list[str]:
        from snowflake.connector.util_text import split_statements

        self._unsplit = not split
        return [text for text, _ in split_statements(StringIO(sql)) if text] if split else [self.strip_sql_string(sql)]

    def _execute(self, cursor: Any, statement: str, parameters: Any) -> None:
        cursor.execute(statement, parameters or None, **({"num_statements": 0} if self._unsplit else {}))
        self.query_ids.append(cursor.sfqid)

    def run(self, *args: Any, return_dictionaries: bool = False, **kwargs: Any) -> Any:
        self.query_ids, self._unsplit = [], False
        if return_dictionaries and (handler := kwargs.get("handler")):

            def named(cursor: Any) -> Any:
                rows = handler(cursor)
                one = isinstance(rows, tuple)
                return as_records([rows], cursor.description)[0] if one else as_records(rows, cursor.description)

            kwargs["handler"] = named
        return super().run(*args, **kwargs)
