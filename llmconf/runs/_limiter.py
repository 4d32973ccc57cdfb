"""Which requests of a run may go out now, within its limits on requests in flight and on money."""

import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass

from llmconf.providers._request import Request
from llmconf.providers.reply import SampleRequest
from llmconf.runs._budget import Budget

_HEAD_START = 2.0
"""Seconds that the first requests have to themselves, to reveal a bad key, model name or store."""


@dataclass
class Reservation:
    """What one round of a document's requests has taken, and not yet given back."""

    slots: int
    dollars: float


class RequestLimiter:
    """The limits of a whole run, which its threads share.

    The document that is earliest in the input goes first, so documents are finished before others are begun.
    """

    def __init__(self, budget: Budget, size: int) -> None:
        self.size = size
        self.stopped = threading.Event()
        """Nothing more is sent once this is set. Whoever sets it directly must go on to call `stop`."""
        self._budget = budget
        self._stop_cause: BaseException | None = None
        self._slots_taken = 0
        self._head_start_ends: float | None = None
        self._lock = threading.Lock()
        self._all_released = threading.Condition(self._lock)
        self._waiting: dict[int, threading.Condition] = {}
        """By the document's position. Each has its own condition, so that only the first one is woken."""

    def acquire(
        self, position: int, request: Request, sample_requests: Sequence[SampleRequest]
    ) -> Reservation:
        """Wait until there is a slot and money for each request. Raises whatever has stopped the run."""
        with self._lock:
            turn = self._waiting[position] = threading.Condition(self._lock)
            try:
                while self._stop_cause is None:
                    head_start_left = self._head_start_left()
                    may_go = position == min(self._waiting) and not head_start_left
                    if may_go and (reservation := self._try_reserve(request, sample_requests)):
                        return reservation
                    turn.wait(head_start_left or None)
                raise self._stop_cause
            finally:
                del self._waiting[position]
                self._wake_first()

    def release_slot(self, reservation: Reservation) -> None:
        """Free the slot of one request that has ended. The last slot stays taken until `release`."""
        with self._lock:
            if reservation.slots > 1:
                reservation.slots -= 1
                self._slots_taken -= 1
                self._wake_first()

    def release(self, reservation: Reservation) -> None:
        """Free the remaining slots and the money of a round that has ended."""
        with self._lock:
            self._slots_taken -= reservation.slots
            self._budget.release(reservation.dollars)
            self._head_start_ends = 0.0
            self._wake_first()
            if not self._slots_taken:
                self._all_released.notify_all()

    def stop(self, cause: BaseException) -> BaseException:
        """Send nothing more, and return the first cause. The replies in flight are still kept."""
        with self._lock:
            self._stop_cause = self._stop_cause or cause
            self.stopped.set()
            self._wake_first()
            return self._stop_cause

    def wait_until_idle(self, seconds: float) -> None:
        with self._lock:
            self._all_released.wait_for(lambda: not self._slots_taken, seconds)

    def _try_reserve(self, request: Request, sample_requests: Sequence[SampleRequest]) -> Reservation | None:
        if self.stopped.is_set() or self._slots_taken + len(sample_requests) > self.size:
            return None
        dollars = self._budget.reserve(request, sample_requests)
        if dollars is None:
            return None
        self._slots_taken += len(sample_requests)
        if self._head_start_ends is None:
            self._head_start_ends = time.monotonic() + _HEAD_START
        return Reservation(len(sample_requests), dollars)

    def _head_start_left(self) -> float:
        if self._head_start_ends is None:
            return 0.0
        return max(self._head_start_ends - time.monotonic(), 0.0)

    def _wake_first(self) -> None:
        if self._waiting:
            self._waiting[min(self._waiting)].notify()
