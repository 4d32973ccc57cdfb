"""Which requests of a run may go out now, within its limits on requests in flight and on money."""

import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass

from llmconf.providers.reply import SampleRequest
from llmconf.runs._budget import Budget, ReservedMoney
from llmconf.runs._document_job import DocumentJob
from llmconf.runs._errors import CostLimit

_HEAD_START = 2.0
"""Only the first document is sent for this many seconds, so that a bad key, model or store shows early."""


@dataclass
class Reservation:
    """What one round of a document's requests has taken, and not yet given back."""

    slots: int
    money: ReservedMoney
    later_money: ReservedMoney | None = None
    """For the requests that joined the round when its first reply began."""


class RequestLimiter:
    """The limits of a whole run, which its threads share.

    The document that is earliest in the input goes first, so documents are finished before others are begun.
    Under a cost limit, a document also waits for the earlier ones that are still being prepared. Otherwise it
    could spend their money, and the run would end before its result was due.
    """

    def __init__(self, budget: Budget, size: int) -> None:
        self.size = size
        self.stopped = threading.Event()
        """Nothing more is sent once this is set. Whoever sets it directly must go on to call `stop`."""
        self._budget = budget
        self._stop_cause: BaseException | None = None
        self._slots_taken = 0
        self._head_start_ends: float | None = None
        self._head_start_document: str | None = None
        """The id of the document that has the head start, for all its models."""
        self._lock = threading.Lock()
        self._waiting: dict[int, threading.Condition] = {}
        """By the document's position. Each has its own condition, so that only the first one is woken."""
        self._cut_short: set[int] = set()
        """The positions of the documents whose last round went out in part. They keep their turn."""
        self._out_of_money: tuple[int, CostLimit] | None = None
        """The position of the first document that the limit does not cover. Earlier ones may still go."""
        self._first_unprepared = 0
        """Every document before this position has asked for its turn, or has given it up."""
        self._prepared_early: set[int] = set()

    def acquire(self, job: DocumentJob, sample_requests: Sequence[SampleRequest]) -> Reservation:
        """Wait for slots, and money for at least the first request. Raises whatever has stopped the run."""
        position = job.position
        with self._lock:
            turn = self._waiting[position] = threading.Condition(self._lock)
            self._mark_prepared(position)
            try:
                while self._stop_cause is None:
                    if self._out_of_money and position > self._out_of_money[0]:
                        raise CostLimit(str(self._out_of_money[1]))
                    head_start_left = self._head_start_left(job)
                    may_go = self._is_next(position) and not head_start_left
                    if may_go and (reservation := self._try_reserve(job, sample_requests)):
                        return reservation
                    turn.wait(head_start_left or None)
                raise self._stop_cause
            finally:
                del self._waiting[position]
                self._wake_first()

    def extend(self, reservation: Reservation, job: DocumentJob, requests: Sequence[SampleRequest]) -> bool:
        """Add all these requests to a round in flight, if they fit now and no earlier document waits.

        This never waits, because the rounds that hold the other slots may want to grow too.
        """
        with self._lock:
            earlier_one_waits = any(other < job.position for other in (*self._waiting, *self._cut_short))
            if self.stopped.is_set() or earlier_one_waits or self._slots_taken + len(requests) > self.size:
                return False
            money = self._budget.reserve(job, requests)
            if money is None:
                return False
            if money.requests < len(requests):
                self._budget.release(money)
                return False
            reservation.later_money = money
            reservation.slots += len(requests)
            self._slots_taken += len(requests)
            return True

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
            self._budget.release(reservation.money)
            if reservation.later_money:
                self._budget.release(reservation.later_money)
            self._head_start_ends = 0.0
            self._wake_first()

    def give_up_turn(self, position: int) -> None:
        """Let later documents go before one that has nothing to request now. Every input must call this."""
        with self._lock:
            self._cut_short.discard(position)
            self._mark_prepared(position)
            self._wake_first()

    def stop(self, cause: BaseException) -> BaseException:
        """Send nothing more, and return the first cause. The replies in flight are still kept."""
        with self._lock:
            self._stop_cause = self._stop_cause or cause
            self.stopped.set()
            self._wake_first()
            return self._stop_cause

    def _mark_prepared(self, position: int) -> None:
        if position >= self._first_unprepared:
            self._prepared_early.add(position)
        while self._first_unprepared in self._prepared_early:
            self._prepared_early.remove(self._first_unprepared)
            self._first_unprepared += 1

    def _is_next(self, position: int) -> bool:
        if self._budget.limit is not None and position > self._first_unprepared:
            return False
        return position == min([*self._waiting, *self._cut_short])

    def _try_reserve(self, job: DocumentJob, sample_requests: Sequence[SampleRequest]) -> Reservation | None:
        if self.stopped.is_set() or self._slots_taken + len(sample_requests) > self.size:
            return None
        try:
            money = self._budget.reserve(job, sample_requests)
        except CostLimit as limit:
            self._out_of_money = (job.position, limit)
            raise
        if money is None:
            return None
        if money.requests < len(sample_requests):
            self._cut_short.add(job.position)
        else:
            self._cut_short.discard(job.position)
        self._slots_taken += money.requests
        if self._head_start_ends is None:
            self._head_start_ends = time.monotonic() + _HEAD_START
            self._head_start_document = job.plan.job.document_id
        return Reservation(money.requests, money)

    def _head_start_left(self, job: DocumentJob) -> float:
        if self._head_start_ends is None or job.plan.job.document_id == self._head_start_document:
            return 0.0
        return max(self._head_start_ends - time.monotonic(), 0.0)

    def _wake_first(self) -> None:
        if self._waiting:
            self._waiting[min(self._waiting)].notify()
