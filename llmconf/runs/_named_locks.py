"""A lock for each name, which exists only while a thread holds it or waits for it."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from weakref import WeakValueDictionary


class NamedLocks:
    def __init__(self) -> None:
        self._locks: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()
        self._guard = threading.Lock()

    @contextmanager
    def holding(self, name: str, before_waiting: Callable[[], None] = lambda: None) -> Iterator[None]:
        with self._guard:
            lock = self._locks.setdefault(name, threading.Lock())
        if not lock.acquire(blocking=False):
            before_waiting()
            lock.acquire()
        try:
            yield
        finally:
            lock.release()
