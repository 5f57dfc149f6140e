"""A folder named by a connection."""

from __future__ import annotations

from typing import Any

from ..exceptions import AirflowNotFoundException
from .base import BaseHook


class FSHook(BaseHook):
    conn_name_attr = "fs_conn_id"
    default_conn_name = "fs_default"

    def __init__(self, fs_conn_id: str = "fs_default", conn_id: str | None = None, **kwargs: Any) -> None:
        super().__init__()
        conn_id = conn_id or fs_conn_id
        try:
            self.basepath = str(self.get_connection(conn_id).extra_dejson.get("path", ""))
        except AirflowNotFoundException:
            if conn_id != self.default_conn_name:
                raise
            self.basepath = "/"  # as in the connection that Airflow creates by itself

    def get_path(self) -> str:
        return self.basepath
