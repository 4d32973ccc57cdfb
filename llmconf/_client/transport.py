"""How one request of a draw is sent and retried. The sync and async drivers share all of it."""

import inspect
import math
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, reduce
from typing import Any

import httpx2
import tenacity
from pydantic_core import from_json

from llmconf._client.plan import Plan
from llmconf.providers import _errors
from llmconf.providers.api import Json, omit, string
from llmconf.providers.reply import Reply, SampleRequest

_BACKOFF = tenacity.wait_exponential(multiplier=0.375, max=8) + tenacity.wait_random(0, 0.125)
"""About the SDKs' own."""

SAMPLE = ContextVar("llmconf_sample", default=0)
"""The number of the sample being asked for, so that a test's transport can tell equal requests apart."""


class Sender:
    def __init__(self, plan: Plan, client: Any, retries: int) -> None:
        """`client` has its own retries off, so that the two never multiply."""
        self._plan, self._retries = plan, retries
        self._sdk = sys.modules[plan.request.api.sdk]
        self._url = client.base_url
        resource = reduce(getattr, plan.request.api.resource, client)
        self.create = resource.with_raw_response.create
        self._extra = plan.extra | {"cache"} | (_parse_only(type(resource)) if plan.parse else set())  # type: ignore[arg-type]
        if plan.request.task:
            # The schema is plain JSON of llmconf's own, which the SDK need not walk to convert.
            self._extra |= {str(plan.request.target.place[0])}
        timeout = plan.transport.get("timeout", client.timeout)
        # The SDK's default is a guard against a dead connection, not a time that the caller chose.
        chosen = "timeout" in plan.transport or timeout != self._sdk.DEFAULT_TIMEOUT
        self._timeout = (
            httpx2.Timeout(**timeout.as_dict()) if hasattr(timeout, "read") else httpx2.Timeout(timeout)
        )
        seconds = self._timeout.read if chosen else None
        self._deadline = math.inf if seconds is None else time.monotonic() + seconds

    def remaining(self) -> float | None:
        """The seconds left for the whole extraction."""
        return None if self._deadline == math.inf else max(self._deadline - time.monotonic(), 0.0)

    def timed_out(self) -> Exception:
        error: Exception = self._sdk.APITimeoutError(request=httpx2.Request("POST", str(self._url)))
        return error

    def retrying(self) -> Json:
        """Tenacity's options. The number of attempts is the client's own."""

        def wait(state: tenacity.RetryCallState) -> float:
            error = state.outcome and state.outcome.exception()
            asked = _errors.retry_after(error) if error else None
            return _BACKOFF(state) if asked is None else asked

        def stop(state: tenacity.RetryCallState) -> bool:
            return (
                state.attempt_number > self._retries
                or time.monotonic() + state.upcoming_sleep >= self._deadline
            )

        return {
            "retry": tenacity.retry_if_exception(_errors.can_retry),
            "wait": wait,
            "stop": stop,
            "reraise": True,
        }

    @contextmanager
    def sending(self, ask: SampleRequest) -> Iterator[Json]:
        """The arguments of `create`."""
        token = SAMPLE.set(ask.index)
        try:
            yield self._arguments(ask)
        finally:
            SAMPLE.reset(token)

    def _arguments(self, ask: SampleRequest) -> Json:
        body = self._plan.request.body(ask)
        arguments = omit(body, *self._extra) | self._plan.transport
        if extra := {key: body[key] for key in body if key in self._extra}:
            arguments["extra_body"] = extra
        if headers := arguments.get("extra_headers"):
            # Under one idempotency key, a server would send one reply again and again.
            mark = f"-{ask.index}" if ask.index else ""
            keyed = {
                name: value + mark
                for name, value in headers.items()
                if value and "idempotency" in name.lower()
            }
            arguments["extra_headers"] = {**headers, **keyed}
        if (left := self.remaining()) is not None:
            if not left:
                raise self.timed_out()
            parts = self._timeout.as_dict().items()
            arguments["timeout"] = httpx2.Timeout(**{name: min(part or left, left) for name, part in parts})
        return arguments

    def read(self, ask: SampleRequest, raw: Any) -> Reply:
        """From the bytes, since the SDK's models for thousands of logprobs cost far more than the scoring."""
        response = raw.http_response
        try:
            body = from_json(response.content)
        except ValueError:
            body = None
        if reply := self._plan.request.read(body, ask, response.headers):
            return reply
        message = string(_errors.from_error_body(body, "message")) or "its body is not a reply of this API"
        raise self._sdk.APIResponseValidationError(
            response, body, message=f"The server sent status 200, but: {message}"
        )


@cache
def _parse_only(resource: Any) -> set[str]:
    return set(inspect.signature(resource.parse).parameters) - set(
        inspect.signature(resource.create).parameters
    )
