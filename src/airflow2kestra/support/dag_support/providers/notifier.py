"""A callback that sends a message, whose fields are templates."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from typing import Any

from ..logs import LoggingMixin


class BaseNotifier(LoggingMixin):
    template_fields: Sequence[str] = ()

    def __init__(self) -> None:
        super().__init__()

    def notify(self, context: Any) -> None:
        raise NotImplementedError(f"{type(self).__name__} has no notify method")

    def __call__(self, context: Any) -> None:
        """A message that cannot be sent is logged, and changes no task's state."""
        rendered, fields = copy(self), {name: getattr(self, name) for name in self.template_fields}
        context = {**context, **fields}
        try:
            vars(rendered).update(context["task"].render_template(fields, context))
            rendered.notify(context)
        except Exception:
            self.log.exception("Failed to send a notification")
