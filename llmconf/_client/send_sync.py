"""Send requests with a sync client: a thread for each."""

import queue
import threading
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from contextvars import copy_context
from functools import partial

import tenacity

from llmconf._client.sampler import Sampler
from llmconf._client.transport import Sender
from llmconf.providers import _errors
from llmconf.providers.reply import Reply, SampleRequest

_GLANCE = 0.05
"""Seconds between looks at whether to stop, and the time that a stopped thread gets to end."""

SendResult = Reply | Exception | None
"""None: the request was not sent, or not sent again, since sending had stopped."""


def run(
    draw: Sampler, sender: Sender, slots: threading.Semaphore, on_reply: Callable[[Reply], None] | None
) -> None:
    stop = threading.Event()
    while asks := draw.next_requests():
        with closing(send_together(asks, sender, stop, slots)) as arrivals:
            for ask, outcome in arrivals:
                if isinstance(outcome, Reply):
                    draw.answered(outcome)
                    if on_reply:
                        on_reply(outcome)
                elif outcome:
                    draw.failed(ask, outcome)
        if stop.is_set():
            draw.stop()


def send_together(
    asks: Sequence[SampleRequest],
    sender: Sender,
    stop: threading.Event,
    slots: threading.Semaphore | None = None,
) -> Generator[tuple[SampleRequest, SendResult], None, None]:
    """Send the asks together, and give each one's outcome as it comes.

    Nothing goes out once `stop` is set. A fatal error sets it, as do the deadline and closing this early.
    """
    send = partial(_send, sender, stop, slots)
    if len(asks) == 1 and sender.remaining() is None:
        # In the caller's own thread, Ctrl-C ends the request as it does a plain one.
        yield asks[0], send(asks[0])
        return
    arrived: queue.SimpleQueue[tuple[SampleRequest, SendResult | BaseException]] = queue.SimpleQueue()
    waiting = list(asks)
    threads: list[threading.Thread] = []

    def work(ask: SampleRequest) -> None:
        try:
            arrived.put((ask, send(ask)))
        except BaseException as error:
            # Such as a test's own failure. Left in this thread, it would keep the caller waiting for ever.
            arrived.put((ask, error))

    try:
        for ask in asks:
            # A blocked read cannot be interrupted, and must not keep the program from exiting.
            thread = threading.Thread(
                target=copy_context().run, args=(work, ask), name="llmconf", daemon=True
            )
            thread.start()
            threads.append(thread)
        while waiting:
            try:
                ask, outcome = arrived.get(timeout=sender.remaining())
            except queue.Empty:
                break
            if not isinstance(outcome, Reply | Exception | None):
                raise outcome
            waiting.remove(ask)
            yield ask, outcome
    finally:
        if waiting:
            stop.set()
        until = time.monotonic() + 2 * _GLANCE
        for thread in threads:
            thread.join(max(until - time.monotonic(), 0) if waiting else None)
    for ask in waiting:
        yield ask, sender.timed_out()


def _send(
    sender: Sender, stop: threading.Event, slots: threading.Semaphore | None, ask: SampleRequest
) -> SendResult:
    def attempt() -> Reply | None:
        while slots and not slots.acquire(timeout=_GLANCE):
            if stop.is_set():
                return None
        try:
            if stop.is_set():
                return None
            with sender.sending(ask) as arguments:
                raw = sender.create(**arguments)
        except Exception as error:
            if _errors.is_fatal(error):
                stop.set()
            raise
        finally:
            if slots:
                slots.release()
        return sender.read(ask, raw)

    def pause(seconds: float) -> None:
        stop.wait(seconds)

    try:
        return tenacity.Retrying(sleep=pause, **sender.retrying())(attempt)
    except Exception as error:
        return error
