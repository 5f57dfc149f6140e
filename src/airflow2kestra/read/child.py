"""Runs files in forked children, several at once, and survives whatever they do."""

import gc
import os
import pickle
import re
import selectors
import signal
import time
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import field

from airflow2kestra.model.records import record
from airflow2kestra.read.options import Project, ReadOptions
from airflow2kestra.read.parse import run
from airflow2kestra.read.parse.run import Outcome
from airflow2kestra.read.parse.session import Mode, is_users, session

_GRACE = 2
_AHEAD = 64  # how many finished files may wait behind a slow one


@record(eq=False)
class Job:
    path: str
    project: Project | None
    outcome: Outcome | None = None  # set at the start for a file that needs no run
    first: Outcome | None = None
    modes: list[Mode] = field(default_factory=list)  # those tried


@record()
class _Child:
    job: Job
    pid: int
    pipe: int
    scratch: str
    deadline: float
    received: bytearray = field(default_factory=bytearray)


def run_jobs(jobs: Iterable[Job], options: ReadOptions, width: int) -> Iterator[Job]:
    """The jobs in order, each with its outcome."""
    upcoming, queue = iter(jobs), deque[Job]()
    running: dict[int, _Child] = {}
    selector = selectors.PollSelector()

    def start(job: Job, mode: Mode) -> None:
        child = _fork(job, mode, options)
        running[child.pipe] = child
        selector.register(child.pipe, selectors.EVENT_READ)

    try:
        while True:
            while len(running) < width and len(queue) < _AHEAD and (job := next(upcoming, None)):
                queue.append(job)
                if job.outcome is None:
                    start(job, "symbolic")
            if not queue:
                return
            if queue[0].outcome is not None:
                yield queue.popleft()
                continue
            wait = min(child.deadline for child in running.values()) - time.monotonic()
            ready = {key.fd for key, _ in selector.select(max(wait, 0))}
            for pipe, child in list(running.items()):
                if pipe in ready and (data := os.read(pipe, 1 << 20)):
                    child.received += data
                    child.deadline = max(child.deadline, time.monotonic() + _GRACE)
                elif pipe in ready or time.monotonic() > child.deadline:
                    selector.unregister(pipe)
                    if mode := _conclude(running.pop(pipe), options):
                        start(child.job, mode)
    finally:
        for child in running.values():
            _end(child)


def _fork(job: Job, mode: Mode, options: ReadOptions) -> _Child:
    assert job.project
    job.modes.append(mode)
    scratch = os.path.join(os.path.abspath(os.environ.get("TMPDIR") or "/tmp"), f"airflow2kestra-{os.urandom(8).hex()}")
    reader, writer = os.pipe()
    pid = os.fork()
    if pid == 0:
        gc.freeze()
        os.close(reader)
        session.path, session.project, session.options = job.path, job.project, options
        session.mode, session.scratch, session.search_path = mode, scratch, list(job.project.search_path)
        if not is_users(job.path):
            session.installed_in = job.project.dags_root + os.sep
            is_users.cache_clear()
        run.main(writer)
    os.close(writer)
    return _Child(job, pid, reader, scratch, time.monotonic() + options.seconds + _GRACE)


def _end(child: _Child) -> int:
    os.close(child.pipe)
    os.kill(child.pid, signal.SIGKILL)
    status = os.waitstatus_to_exitcode(os.waitpid(child.pid, 0)[1])
    if os.path.exists(child.scratch):
        import shutil

        shutil.rmtree(child.scratch, ignore_errors=True)
    return status


def _conclude(child: _Child, options: ReadOptions) -> Mode | None:
    """Gives the job its outcome, or names the way in which to try it again."""
    late = time.monotonic() > child.deadline
    status, job = _end(child), child.job
    if child.received.startswith(pickle.PROTO) and child.received.endswith(pickle.STOP):
        outcome: Outcome = pickle.loads(child.received)
    else:
        outcome = Outcome(_death(child, late or status == -signal.SIGXCPU, status))
    job.first = job.first or outcome
    if untried := sorted((outcome.retry_modes | job.first.retry_modes) - set(job.modes)) if outcome.error else []:
        return untried[0]
    job.outcome = job.first if outcome.error else outcome
    return None


def _death(child: _Child, too_long: bool, status: int) -> str:
    stack = re.findall(r'File "(.+)", line (\d+)', child.received.decode("latin-1"))
    where = next((f"{file}:{line}" for file, line in stack if is_users(file)), child.job.path)
    if too_long:
        return f"{where}: parsing took too long and was stopped; if it needs longer, raise --parse-timeout"
    how = f"signal {-status}, {signal.strsignal(-status)}" if status < 0 else f"status {status}"
    return f"{where}: Python crashed while parsing the file ({how})"
