"""python -m PACKAGE REQUEST.json: does each job in a child process, which writes its answer beside the request."""

from __future__ import annotations

import json
import os
import signal
import sys
import warnings
from collections.abc import Callable
from typing import Any

_NETWORK = ("socket.bind", "socket.connect", "socket.getaddrinfo", "socket.gethostby", "socket.send")
_PROCESSES = ("subprocess.Popen", "os.system", "os.exec", "os.fork", "os.posix_spawn", "os.spawn", "os.kill")
_CHANGES = ("open", "sqlite3.connect", "os.mkdir", "os.remove", "os.rename", "os.rmdir", "os.truncate")
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC


def _guard(scratch: str) -> None:
    """Keeps a file that is being loaded from doing harm by accident. It is no security boundary."""

    def audit(event: str, args: tuple[Any, ...]) -> None:
        if event.startswith(_NETWORK):
            raise PermissionError("verify allows no network while a file is loaded")
        if event.startswith(_PROCESSES):
            raise PermissionError("verify allows no process while a file is loaded")
        if event in _CHANGES and not isinstance(args[0], int) and (event != "open" or args[2] & _WRITING):
            path = os.fsdecode(args[0])
            if path not in (os.devnull, ":memory:") and not f"{os.path.abspath(path)}/".startswith(f"{scratch}/"):
                raise PermissionError(f"verify allows no write to {path} while a file is loaded")

    sys.addaudithook(audit)


def _answer(work: Callable[[Any], Any], job: dict[str, Any], path: str, request: dict[str, Any]) -> None:
    signal.alarm(request["seconds"])
    os.environ.update(job.get("environment", {}))
    _guard(request["scratch"])
    try:
        answer = work(job)
    except BaseException as error:
        answer = {"error": f"{type(error).__name__}: {error}"}
    with open(path, "w") as file:
        json.dump(answer, file)


def main(path: str) -> None:
    with open(path) as file:
        request = json.load(file)
    warnings.simplefilter("ignore")
    sys.path += request["search_path"]
    work: Callable[[Any], Any]
    if request["kind"] == "scripts":
        from .scripts import render as work
    else:
        from .dags import describe as work
    for number, job in enumerate(request["jobs"]):
        child = os.fork()
        if not child:
            try:
                _answer(work, job, f"{path}.{number}", request)
            finally:
                os._exit(0)
        status = os.waitpid(child, 0)[1]
        if status:
            late = os.WIFSIGNALED(status) and os.WTERMSIG(status) == signal.SIGALRM
            with open(f"{path}.{number}", "w") as file:
                reason = f"no answer in {request['seconds']} s; raise --timeout" if late else "the process died"
                json.dump({"error": reason}, file)


main(sys.argv[1])
