"""Send a sampler's requests with an async client, using one task for each request."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from typing import TypeVar

import tenacity

from llmconf._client.sampler import Sampler
from llmconf._client.send_sync import in_thread
from llmconf._client.stream_reader import StreamReader
from llmconf._client.streams import StreamedAttempt, Streams
from llmconf._client.transport import Sender
from llmconf.providers import _errors
from llmconf.providers.reply import Reply, SampleRequest

T = TypeVar("T")

_SendResult = Reply | BaseException | None
"""None means that the request was cancelled, because another one met a fatal error."""


class LoopSemaphores:
    """The limit on requests. An asyncio semaphore serves one loop, and a client may outlive its loop."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._by_loop: dict[asyncio.AbstractEventLoop, asyncio.Semaphore] = {}

    def here(self) -> asyncio.Semaphore:
        """Return the semaphore of the running loop."""
        running = asyncio.get_running_loop()
        if running not in self._by_loop:
            still_open = {loop: slots for loop, slots in self._by_loop.items() if not loop.is_closed()}
            self._by_loop = still_open | {running: asyncio.Semaphore(self._size)}
        return self._by_loop[running]


async def off_loop(work: Callable[[], T]) -> T:
    """Do blocking work in a new thread.

    The loop's own threads resolve host names, so a stalled store must not use them up.
    """
    executor = ThreadPoolExecutor(1, "llmconf")
    future = executor.submit(copy_context().run, work)
    try:
        return await asyncio.wrap_future(future)
    finally:
        executor.shutdown(wait=future.done())


async def clean_up_off_loop(work: Callable[[], None]) -> None:
    """Like `off_loop`, but a cancelled task does not wait: it must end at once, even if the store is slow."""
    task = asyncio.current_task()
    if task and task.cancelling():
        in_thread(work)
    else:
        await off_loop(work)


async def run(
    sampler: Sampler, sender: Sender, semaphore: asyncio.Semaphore, on_reply: Callable[[Reply], None] | None
) -> None:
    """Send rounds of requests until the sampler wants no more. `on_reply` runs in a thread."""
    while requests := await _next_requests(sampler):
        tasks = _RequestTasks(requests, sampler.streams, sender, semaphore)
        try:
            await _receive(tasks, sampler, sender, on_reply)
        finally:
            await tasks.cancel()


async def _next_requests(sampler: Sampler) -> list[SampleRequest]:
    # Only "auto" scores the samples so far, which reads the store.
    if sampler.replies and sampler.plan.job.options.n_samples == "auto":
        return await off_loop(sampler.next_requests)
    return sampler.next_requests()


async def _receive(
    tasks: "_RequestTasks", sampler: Sampler, sender: Sender, on_reply: Callable[[Reply], None] | None
) -> None:
    """Tell the sampler of each result as it comes, until the round is over or the deadline passes."""
    while tasks.unanswered:
        try:
            request, result = await tasks.next_result()
        except TimeoutError:
            sampler.stop()
            for request in tasks.unanswered:
                sampler.failed(request, sender.timed_out())
            return
        if isinstance(result, Reply):
            sampler.answered(result)
            if on_reply:
                await off_loop(partial(on_reply, result))
        elif result is not None:
            sampler.failed(request, result)


class _RequestTasks:
    """The tasks of one round, which start at once, and the queue that their results arrive on."""

    def __init__(
        self,
        requests: Sequence[SampleRequest],
        streams: Streams,
        sender: Sender,
        semaphore: asyncio.Semaphore,
    ) -> None:
        self.unanswered: set[SampleRequest] = set()
        self._streams = streams
        self._sender = sender
        self._semaphore = semaphore
        self._results: asyncio.Queue[tuple[SampleRequest, _SendResult]] = asyncio.Queue()
        self._in_flight: set[SampleRequest] = set()
        self._met_fatal_error = False
        self._retry_options = sender.retrying()
        # A request that is in flight at a fatal error may still fail, and must not then wait to try again.
        self._retry_options["retry"] &= tenacity.retry_if_exception(lambda _: not self._met_fatal_error)
        self._tasks: dict[SampleRequest, asyncio.Task[None]] = {}
        self._context = copy_context()
        """Followers start from within a stream's task, and must not inherit what its SDK has set there."""
        self._start(requests)

    def _start(self, requests: Sequence[SampleRequest]) -> None:
        self.unanswered.update(requests)
        for request in requests:
            self._tasks[request] = asyncio.create_task(self._send(request), context=self._context.copy())

    def _start_followers(self) -> None:
        self._start(self._streams.take_followers())

    async def next_result(self) -> tuple[SampleRequest, Reply | Exception | None]:
        """Wait for the next request to end. Raises `TimeoutError` at the sender's deadline."""
        async with asyncio.timeout(self._sender.remaining()):
            request, result = await self._results.get()
        self.unanswered.discard(request)
        if not isinstance(result, Reply | Exception | None):
            raise result
        return request, result

    async def cancel(self) -> None:
        """Cancel the tasks that still run, and wait for them to end."""
        self._streams.followers = ()
        for task in self._tasks.values():
            task.cancel()
        await asyncio.wait(self._tasks.values())

    async def _send(self, request: SampleRequest) -> None:
        result: _SendResult
        try:
            result = await tenacity.AsyncRetrying(**self._retry_options)(self._attempt, request)
        except Exception as error:
            result = error
            if _errors.is_fatal(error):
                self._cancel_waiting(failed=request)
        except asyncio.CancelledError:
            raise
        except BaseException as error:
            # Left in this task, it would keep the caller waiting for ever.
            result = error
        self._results.put_nowait((request, result))

    async def _attempt(self, request: SampleRequest) -> Reply:
        if streamed := self._streams.take(request):
            with streamed.allowing_plain_request(will_retry=self._sender.retries > 0):
                return await self._send_once(request, streamed)
        return await self._send_once(request, None)

    async def _send_once(self, request: SampleRequest, streamed: StreamedAttempt | None) -> Reply:
        async with self._semaphore:
            self._in_flight.add(request)
            try:
                with self._sender.sending(request, streamed is not None) as arguments:
                    response = await self._sender.create(**arguments)
                if streamed:
                    reader = StreamReader(self._sender, request, streamed, self._start_followers)
                    return await reader.read_async(response)
            finally:
                self._in_flight.discard(request)
        return self._sender.read(request, response)

    def _cancel_waiting(self, failed: SampleRequest) -> None:
        """Drop the requests that wait for a slot or a retry. Those in flight are paid for, so they go on."""
        self._met_fatal_error = True
        for request, task in self._tasks.items():
            if request != failed and request not in self._in_flight and task.cancel():
                self._results.put_nowait((request, None))
