"""Which requests of a run may go out now, within its limits on requests in flight and on money."""

import threading
import time
from collections.abc import Sequence

from llmconf.providers._request import Request
from llmconf.providers.reply import SampleRequest
from llmconf.runs._budget import Budget

_HEAD_START = 2.0
"""Seconds that the first requests have to themselves, to show up a bad key, model name or store."""


class RequestLimiter:
    """Threads share one. The lowest ticket goes first, so documents are finished before others are begun."""

    def __init__(self, budget: Budget, size: int) -> None:
        self._budget, self._size = budget, size
        self.halted = threading.Event()
        """Nothing more is sent. Whoever sets it goes on to call `stop`."""
        self._cause: BaseException | None = None
        self._taken = 0
        self._opens_at: float | None = None
        self._lock = threading.Lock()
        self._emptied = threading.Condition(self._lock)
        self._waiting: dict[int, threading.Condition] = {}

    def take(self, ticket: int, request: Request, asks: Sequence[SampleRequest]) -> float:
        """Wait for a place for each ask, and give the money set aside. Raises what has stopped the run."""
        with self._lock:
            called = self._waiting[ticket] = threading.Condition(self._lock)
            try:
                while self._cause is None:
                    closed = max((self._opens_at or 0) - time.monotonic(), 0)
                    first = ticket == min(self._waiting) and not closed and not self.halted.is_set()
                    fits = first and self._taken + len(asks) <= self._size
                    if fits and (held := self._budget.reserve(request, asks)) is not None:
                        self._taken += len(asks)
                        if self._opens_at is None:
                            self._opens_at = time.monotonic() + _HEAD_START
                        return held
                    called.wait(closed or None)
                raise self._cause
            finally:
                del self._waiting[ticket]
                self._call_next()

    def release(self, places: int, held: float | None = None) -> None:
        """`held` comes with the last of the places that were taken together."""
        with self._lock:
            self._taken -= places
            if held is not None:
                self._budget.release(held)
                self._opens_at = 0.0
            self._call_next()
            if not self._taken:
                self._emptied.notify_all()

    def stop(self, cause: BaseException) -> BaseException:
        """Requests in flight still end, and their replies are kept. Gives the first cause."""
        with self._lock:
            self._cause = self._cause or cause
            self.halted.set()
            self._call_next()
            return self._cause

    def drain(self, seconds: float) -> None:
        with self._lock:
            self._emptied.wait_for(lambda: not self._taken, seconds)

    def _call_next(self) -> None:
        if self._waiting:
            self._waiting[min(self._waiting)].notify()
