"""Calls to a service's JSON API."""

from __future__ import annotations

import time
from typing import Any

from ..exceptions import AirflowException


def call_api(method: str, url: str, tries: int = 1, delay: float = 1, timeout: float = 180, **request: Any) -> Any:
    """The answer's JSON. A lost connection, a fault of the server and a rate limit are tried again, with backoff."""
    import requests

    for attempt in range(tries):
        if attempt:
            time.sleep(delay * 2 ** (attempt - 1))
        try:
            answer = requests.request(method, url, timeout=timeout, **request)
        except (requests.ConnectionError, requests.Timeout) as error:
            problem = str(error)
            continue
        if answer.ok:
            return answer.json() if answer.content else {}
        problem = f"{answer.status_code} {answer.text}"
        if answer.status_code < 500 and answer.status_code != 429:
            break
    raise AirflowException(f"{method} {url} failed: {problem}")
