"""A callback that sends a message, whose fields are templates."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from typing import Any

from .. import _kestra
from ..logs import LoggingMixin


class BaseNotifier(LoggingMixin):
    template_fields: Sequence[str] = ()

    def __init__(self) -> None:
        super().__init__()

    def notify(self, context: Any) -> None:
        raise NotImplementedError(f"{type(self).__name__} has no notify method")

    def get_template_env(self, dag: Any = None) -> Any:
        return _kestra.running.context["task"].get_template_env()

    def _update_context(self, context: Any) -> Any:
        return {**context, **{name: getattr(self, name) for name in self.template_fields}}

    def _do_render_template_fields(self, parent: Any, template_fields: Any, context: Any, *_: Any) -> None:
        context["task"]._do_render_template_fields(parent, template_fields, context)

    def render_template_fields(self, context: Any, jinja_env: Any = None) -> None:
        self._do_render_template_fields(self, self.template_fields, context)

    def __call__(self, context: Any) -> None:
        """A message that cannot be sent is logged, and changes no task's state."""
        rendered, context = copy(self), self._update_context(context)
        try:
            rendered.render_template_fields(context)
            rendered.notify(context)
        except Exception:
            self.log.exception("Failed to send a notification")
