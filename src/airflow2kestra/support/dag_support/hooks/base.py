"""What every hook starts from."""

from __future__ import annotations

from typing import Any

from ..connections import Connection
from ..logs import LoggingMixin


class BaseHook(LoggingMixin):
    def __init__(self, source: Any = None, logger_name: str | None = None) -> None:
        super().__init__()

    @classmethod
    def get_connection(cls, conn_id: Any) -> Connection:
        return Connection.get_connection_from_secrets(conn_id)

    @classmethod
    def get_connections(cls, conn_id: str) -> list[Connection]:
        return [cls.get_connection(conn_id)]

    @classmethod
    def get_hook(cls, conn_id: str, hook_params: dict[str, Any] | None = None) -> Any:
        return cls.get_connection(conn_id).get_hook(hook_params=hook_params)

    def get_conn(self) -> Any:
        raise NotImplementedError
