"""Run a draw with an async client: a task for each request."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from typing import TypeVar

import tenacity

from llmconf._client.sampler import Sampler
from llmconf._client.transport import Sender
from llmconf.providers import _errors
from llmconf.providers.reply import Reply, SampleRequest

T = TypeVar("T")


class LoopSemaphores:
    """The limit on requests. An asyncio semaphore serves one loop, and a client may outlive its loop."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._by_loop: dict[asyncio.AbstractEventLoop, asyncio.Semaphore] = {}

    def here(self) -> asyncio.Semaphore:
        loop = asyncio.get_running_loop()
        if loop not in self._by_loop:
            running = {each: slots for each, slots in self._by_loop.items() if not each.is_closed()}
            self._by_loop = running | {loop: asyncio.Semaphore(self._size)}
        return self._by_loop[loop]


async def off_loop(work: Callable[[], T]) -> T:
    """In a thread of its own. A stalled store must not fill the loop's threads, which resolve names."""
    executor = ThreadPoolExecutor(1, "llmconf")
    future = executor.submit(copy_context().run, work)
    try:
        return await asyncio.wrap_future(future)
    finally:
        executor.shutdown(wait=future.done())


async def run(
    draw: Sampler, sender: Sender, slots: asyncio.Semaphore, on_reply: Callable[[Reply], None] | None
) -> None:
    while asks := await _next_requests(draw):
        await _together(asks, draw, sender, slots, on_reply)


async def _next_requests(draw: Sampler) -> list[SampleRequest]:
    # Only "auto" scores the samples in hand, which reads the store.
    if draw.replies and draw.plan.job.options.n_samples == "auto":
        return await off_loop(draw.next_requests)
    return draw.next_requests()


async def _together(
    asks: list[SampleRequest],
    draw: Sampler,
    sender: Sender,
    slots: asyncio.Semaphore,
    on_reply: Callable[[Reply], None] | None,
) -> None:
    idle: dict[SampleRequest, asyncio.Task[None]] = {}
    """The asks with no request in flight. After a fatal error they are dropped; the others are paid for."""
    waiting = set(asks)
    arrived: asyncio.Queue[tuple[SampleRequest, Reply | BaseException | None]] = asyncio.Queue()

    async def attempt(ask: SampleRequest) -> Reply:
        async with slots:
            task = idle.pop(ask)
            try:
                with sender.sending(ask) as arguments:
                    raw = await sender.create(**arguments)
            finally:
                idle[ask] = task
        return sender.read(ask, raw)

    fatal = asyncio.Event()
    options = sender.retrying()
    # A request that is in flight at a fatal error may still fail, and must not then wait to try again.
    options["retry"] &= tenacity.retry_if_exception(lambda _: not fatal.is_set())

    async def send(ask: SampleRequest) -> None:
        try:
            outcome: Reply | BaseException = await tenacity.AsyncRetrying(**options)(attempt, ask)
        except Exception as error:
            outcome = error
            if _errors.is_fatal(error):
                fatal.set()
                for other, task in idle.items():
                    if other != ask and task.cancel():
                        arrived.put_nowait((other, None))
        except asyncio.CancelledError:
            raise
        except BaseException as error:
            outcome = error
        arrived.put_nowait((ask, outcome))

    idle.update((ask, asyncio.create_task(send(ask))) for ask in asks)
    tasks = list(idle.values())
    try:
        while waiting:
            try:
                async with asyncio.timeout(sender.remaining()):
                    ask, outcome = await arrived.get()
            except TimeoutError:
                draw.stop()
                for ask in waiting:
                    draw.failed(ask, sender.timed_out())
                return
            waiting.discard(ask)
            if isinstance(outcome, Reply):
                draw.answered(outcome)
                if on_reply:
                    await off_loop(partial(on_reply, outcome))
            elif isinstance(outcome, Exception):
                draw.failed(ask, outcome)
            elif outcome:
                raise outcome
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
