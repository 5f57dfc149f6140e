"""Calling the user's function with its arguments and the part of the context that it asks for."""

from __future__ import annotations

import inspect
from typing import Any

from .._execution import finished
from ..context import determine_kwargs


def call(task: Any, context: Any) -> Any:
    function = task.python_callable
    context.update(task.op_kwargs, templates_dict=getattr(task, "templates_dict", None))
    if context["dag"].airflow == 1:
        keywords = context if getattr(task, "provide_context", True) else task.op_kwargs
    else:
        keywords = determine_kwargs(function, task.op_args, context)
    result = function(*task.op_args, **keywords)
    return finished(result, context) if inspect.iscoroutine(result) or inspect.isgeneratorfunction(function) else result
