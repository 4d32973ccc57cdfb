"""Work on many items at once, and give the results in order, holding only a bounded number."""

import queue
import threading
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

_AHEAD = 16
"""Results per worker that may wait behind a slow one."""


def in_order(
    work: Callable[[T], R], items: Iterable[T], workers: int, alone: Callable[[T], bool] = lambda _: False
) -> Generator[R, None, None]:
    """Items for which `alone` holds are done one after another. An error is raised in its item's place.

    The threads are daemons, unlike an executor's: a request that hangs must not keep the program alive.
    """
    results: queue.Queue[Future[R] | None] = queue.Queue(_AHEAD * workers)
    waiting: queue.Queue[tuple[T, Future[R]] | None] = queue.Queue(1)
    over = threading.Event()

    def do(item: T, future: Future[R]) -> None:
        try:
            if not over.is_set():
                future.set_result(work(item))
        except BaseException as error:
            future.set_exception(error)

    def serve() -> None:
        while task := waiting.get():
            do(*task)

    def feed() -> None:
        started = 0
        future: Future[R]
        try:
            for item in items:
                results.put(future := Future())
                if over.is_set():
                    break
                if alone(item):
                    do(item, future)
                    continue
                if started < workers:
                    started += 1
                    threading.Thread(target=serve, name="llmconf", daemon=True).start()
                waiting.put((item, future))
        except BaseException as error:
            results.put(future := Future())
            future.set_exception(error)
        for _ in range(started):
            waiting.put(None)
        results.put(None)

    threading.Thread(target=feed, name="llmconf", daemon=True).start()
    try:
        while future := results.get():
            yield future.result()
    finally:
        over.set()
        while not results.empty():
            results.get()
