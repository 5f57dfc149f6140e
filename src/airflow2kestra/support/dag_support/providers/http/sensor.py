"""Waiting for an endpoint."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...exceptions import AirflowException
from ...sensors.base import BaseSensorOperator
from .._declare import declared
from .operator import _HttpTask, call_on_response


@declared
class HttpSensor(_HttpTask, BaseSensorOperator):
    template_fields: Sequence[str] = ("endpoint", "request_params", "headers", "http_conn_id")

    method: str = "GET"
    request_params: Any = None
    response_error_codes_allowlist: Sequence[str] | None = None

    def poke(self, context: Any) -> Any:
        awaited = ("404",) if self.response_error_codes_allowlist is None else self.response_error_codes_allowlist
        try:
            response = self.hook.run(**self._request(self.request_params))
        except AirflowException as error:
            if str(error).startswith(tuple(awaited)):
                return False
            raise
        return call_on_response(self.response_check, response, context) if self.response_check else True
