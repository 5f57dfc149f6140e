"""A task that does nothing."""

from __future__ import annotations

from typing import Any

from ..models import BaseOperator


class EmptyOperator(BaseOperator):
    def execute(self, context: Any) -> None:
        return None


DummyOperator = EmptyOperator
