"""Waiting for a function to say yes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Callable

from ..operators._callable import call
from .base import BaseSensorOperator, PokeReturnValue


class PythonSensor(BaseSensorOperator):
    template_fields: Sequence[str] = ("templates_dict", "op_args", "op_kwargs")

    def __init__(
        self,
        *,
        python_callable: Callable[..., Any],
        op_args: Any = None,
        op_kwargs: Any = None,
        templates_dict: Any = None,
        provide_context: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.python_callable = python_callable
        self.op_args = op_args or ()
        self.op_kwargs = op_kwargs or {}
        self.templates_dict = templates_dict
        self.provide_context = provide_context

    def poke(self, context: Any) -> PokeReturnValue:
        answer = call(self, context)
        return answer if isinstance(answer, PokeReturnValue) else PokeReturnValue(bool(answer))
