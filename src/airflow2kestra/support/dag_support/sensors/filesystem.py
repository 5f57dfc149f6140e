"""Waiting for a file."""

from __future__ import annotations

import os
from collections.abc import Sequence
from glob import iglob
from typing import Any

from ..hooks.filesystem import FSHook
from .base import BaseSensorOperator


class FileSensor(BaseSensorOperator):
    """Holds once the pattern matches a file, or a folder with a file somewhere below it."""

    template_fields: Sequence[str] = ("filepath",)
    host_paths = ("filepath",)

    def __init__(
        self,
        *,
        filepath: Any,
        fs_conn_id: str = "fs_default",
        recursive: bool = False,
        deferrable: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.filepath = filepath
        self.fs_conn_id = fs_conn_id
        self.recursive = recursive

    @property
    def path(self) -> str:
        return str(os.path.join(FSHook(self.fs_conn_id).get_path(), self.filepath))

    def poke(self, context: Any) -> bool:
        self.log.info("Looking for %s", self.path)
        matches = iglob(self.path, recursive=self.recursive)
        return any(os.path.isfile(match) or any(files for _, _, files in os.walk(match)) for match in matches)
