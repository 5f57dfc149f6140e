"""Amazon Redshift, on redshift_connector."""

from __future__ import annotations

from typing import Any

from .._declare import needs
from .._values import given
from . import DRIVERS
from .hook import SQLALCHEMY, DbApiHook


class RedshiftSQLHook(DbApiHook):
    conn_name_attr = "redshift_conn_id"
    default_conn_name = "redshift_default"
    conn_type = "redshift"
    supports_autocommit = True
    requires = (DRIVERS["redshift"],)

    def get_conn(self) -> Any:
        import redshift_connector

        db = self.connection
        login = given(user=db.login, password=db.password, host=db.host, port=db.port, database=db.schema)
        return redshift_connector.connect(**{**login, **self.connection_extra})

    @needs(SQLALCHEMY, DRIVERS["postgres"])
    def get_uri(self) -> str:
        return self._uri("postgresql", self.connection.schema)

    @needs(SQLALCHEMY, DRIVERS["postgres"])
    def get_sqlalchemy_engine(self, engine_kwargs: dict[str, Any] | None = None) -> Any:
        options = dict(engine_kwargs or {})
        options["connect_args"] = {**self.connection_extra, **options.get("connect_args", {})}
        return super().get_sqlalchemy_engine(options)
