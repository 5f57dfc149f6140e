"""Runs one function over many items, on every core.

Workers are forked, so they inherit the function and the items, and only results are sent. A worker that dies loses
its one item, and a worker whose parent dies ends at its next item.
"""

import gc
import os
import pickle
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

T = TypeVar("T")
R = TypeVar("R")
_FEWEST_FOR_A_POOL = 4


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def is_parallel(count: int) -> bool:
    return count >= _FEWEST_FOR_A_POOL and cores() > 1


def each(function: Callable[[T], R], items: Sequence[T], label: str = "") -> Iterator[tuple[T, R | None]]:
    """Each item with its result, as they finish; None where its worker died. A terminal is shown the progress."""
    shown = bool(label) and len(items) > 1 and sys.stderr.isatty()
    results = _forked(function, items) if is_parallel(len(items)) else ((item, function(item)) for item in items)
    try:
        with closing(results):
            for done, result in enumerate(results, 1):
                if shown:
                    print(f"\r{label} {done}/{len(items)}", end="", file=sys.stderr, flush=True)
                yield result
    finally:
        if shown:
            print("\r\033[K", end="", file=sys.stderr, flush=True)


@contextmanager
def meanwhile(function: Callable[[], R]) -> Iterator[Callable[[], R | None]]:
    """Starts `function` on another core, and gives the means to wait for its result: None where that died."""
    reader, writer = os.pipe()
    if not (process := os.fork()):
        try:
            os.close(reader)
            with open(writer, "wb") as sender:
                sender.write(pickle.dumps(function()))
        finally:
            os._exit(0)
    os.close(writer)

    def result() -> R | None:
        with suppress(EOFError, pickle.UnpicklingError):
            found: R = pickle.load(pipe)
            return found
        return None

    try:
        with open(reader, "rb") as pipe:
            yield result
    finally:
        os.kill(process, signal.SIGINT)
        os.waitpid(process, 0)


def _forked(function: Callable[[T], R], items: Sequence[T]) -> Any:
    from multiprocessing.connection import Pipe, wait

    waiting = list(reversed(range(len(items))))
    processes: dict[Any, int] = {}
    working: dict[Any, int] = {}

    def start() -> "Connection":
        ours, theirs = Pipe()
        if not (process := os.fork()):
            for connection in (ours, *processes):
                connection.close()
            _serve(theirs, function, items)
        theirs.close()
        processes[ours] = process
        return ours

    def assign(connection: "Connection") -> None:
        working[connection] = waiting.pop()
        connection.send(working[connection])

    def stop(connection: "Connection") -> None:
        connection.close()
        if connection in working:
            os.kill(processes[connection], signal.SIGINT)
        os.waitpid(processes.pop(connection), 0)

    try:
        for _ in range(min(cores(), len(items))):
            assign(start())
        while working:
            ready: list[Any] = wait(list(working))
            for connection in ready:
                item = items[working.pop(connection)]
                try:
                    result = connection.recv()
                except (EOFError, OSError):
                    result = None
                    stop(connection)
                if waiting:
                    assign(connection if connection in processes else start())
                yield item, result
    finally:
        for connection in list(processes):
            stop(connection)


def _serve(connection: "Connection", function: Callable[[T], R], items: Sequence[T]) -> None:
    try:
        gc.freeze()  # the collector would otherwise copy every page that is shared with the parent
        while True:
            connection.send(function(items[connection.recv()]))
    finally:
        os._exit(0)
