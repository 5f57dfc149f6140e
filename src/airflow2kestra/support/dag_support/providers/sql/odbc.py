"""Any database that has an ODBC driver on the host, on pyodbc."""

from __future__ import annotations

from collections import namedtuple
from typing import Any
from urllib.parse import quote_plus

from .._declare import needs
from .._values import merged
from . import DRIVERS
from .hook import SQLALCHEMY, DbApiHook

_NOT_KEYWORDS = {"driver", "dsn", "connect_kwargs", "sqlalchemy_scheme", "placeholder"}


class OdbcHook(DbApiHook):
    conn_name_attr = "odbc_conn_id"
    default_conn_name = "odbc_default"
    conn_type = "odbc"
    supports_autocommit = True
    supports_executemany = True
    placeholder = "?"
    default_driver: str | None = None
    requires = (DRIVERS["odbc"],)
    host_tools = ("odbcinst",)

    def __init__(self, *args: Any, database: str | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.database = database
        self._settings = kwargs

    def _setting(self, name: str) -> Any:
        extra = {key.lower(): value for key, value in self.connection_extra.items()}
        if name == "connect_kwargs":
            return merged(extra.get(name, {}), self._settings.get(name) or {})
        return self._settings.get(name) or extra.get(name)

    @property
    def odbc_connection_string(self) -> str:
        db, driver = self.connection, self._setting("driver") or self.default_driver
        parts = {
            "DRIVER": driver and f"{{{driver.strip('{} ')}}}",
            "DSN": self._setting("dsn"),
            "SERVER": db.host,
            "DATABASE": self.database or db.schema,
            "UID": db.login,
            "PWD": db.password,
            "PORT": db.port,
        }
        pairs = [(name, value) for name, value in parts.items() if value]
        pairs += [(name, value) for name, value in self.connection_extra.items() if name.lower() not in _NOT_KEYWORDS]
        return "".join(f"{name}={value};" for name, value in pairs)

    def get_conn(self) -> Any:
        import pyodbc

        options = self._setting("connect_kwargs")
        if "attrs_before" in options:
            options["attrs_before"] = {int(key): int(value) for key, value in options["attrs_before"].items()}
        return pyodbc.connect(self.odbc_connection_string, **options)

    @needs(SQLALCHEMY)
    def get_uri(self) -> str:
        scheme = self._setting("sqlalchemy_scheme") or "mssql+pyodbc"
        return f"{scheme}:///?odbc_connect={quote_plus(self.odbc_connection_string)}"

    @needs(SQLALCHEMY)
    def get_sqlalchemy_engine(self, engine_kwargs: dict[str, Any] | None = None) -> Any:
        return super().get_sqlalchemy_engine({**(engine_kwargs or {}), "creator": self.get_conn})

    def _plain(self, result: Any) -> Any:
        if not result:
            return []
        many = isinstance(result, list)
        names = [column[0] for column in (result[0] if many else result).cursor_description]
        row: Any = namedtuple("Row", names, rename=True)  # type: ignore[misc]
        return [row(*cells) for cells in result] if many else row(*result)
