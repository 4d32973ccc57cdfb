"""What a wrapped client does in the place of the SDK's `create`, `parse`, `stream` and `post`."""

import inspect
import sys
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import partial, update_wrapper
from typing import Any

from llmconf._client.capture import OpenCaptures
from llmconf._client.low_level import read_post
from llmconf._client.plan import Plan
from llmconf._client.plan_call import Call, PassThrough, plan_call
from llmconf._client.proxy import Form, Method, SdkMethod
from llmconf._client.raw_response import raw_response
from llmconf._client.response import Response, attach
from llmconf._client.steps import Steps
from llmconf.errors import warn
from llmconf.notes import Note, WarningCode
from llmconf.providers._json import Json
from llmconf.providers._pricing import Server

_OBSTACLE_BY_METHOD = {"stream": "it uses streaming", "tool_runner": "the SDK's tool runner sends it"}


def replacement(steps: Steps, method: Method) -> SdkMethod:
    """Return what stands in for one of the SDK's methods. It has that method's name and signature."""
    function: Callable[..., Any]
    if method.name in _OBSTACLE_BY_METHOD:
        function = _never_scored
    elif method.form is Form.STREAMING:
        function = _streaming_async if steps.is_async else _streaming
    else:
        function = _call_async if steps.is_async else _call
    return update_wrapper(partial(function, steps, method), method.original, updated=())


def post(steps: Steps, path: str, **keywords: Any) -> Any:
    """Stand in for the client's `post`. For an async client, this returns a coroutine."""
    original = partial(steps.client.post, path, **keywords)
    request = read_post(steps.shared.apis.values(), path, keywords)
    if request is None:
        return original()
    method = Method(request.api, "create", request.form, lambda **_: original(), request.obstacle)
    return (_call_async if steps.is_async else _call)(steps, method, **request.arguments)


class _PlannedCall:
    """One call, from its plan to what the caller gets. It is made and finished in the caller's thread."""

    def __init__(self, steps: Steps, method: Method, arguments: Json) -> None:
        self._steps, self._method = steps, method
        self._started_at = time.monotonic()
        self.captures = OpenCaptures()
        obstacle = method.obstacle or _OBSTACLE_BY_METHOD.get(method.name)
        if method.form is not Form.PARSED and not method.api.url_path:
            obstacle = f"llmconf cannot score raw responses of {method.api.name}"
        has_timeout = steps.client.timeout != sys.modules[method.api.sdk].DEFAULT_TIMEOUT
        keywords = self.captures.keywords
        call = Call(method.api, arguments, method.name == "parse", keywords, obstacle, has_timeout)
        server = Server.of(steps.client, method.api.sdk)
        self.plan = plan = plan_call(call, server, steps.shared.settings, steps.shared.recent_calls)
        self._stream = bool(arguments.get("stream"))
        self._offers_tools = bool(arguments.get("tools"))
        if isinstance(plan, Plan):
            self._before_scoring(plan)
        else:
            self._note_unscored(plan.warning)

    def _before_scoring(self, plan: Plan) -> None:
        # An agent's turn may call an ordinary tool, and then it is no structured call.
        if plan.is_retry or not plan.request.may_call_tools:
            self.captures.note_structured_call(plan.is_retry)
        if plan.unrepeatable:
            text = (
                f"a call with {plan.unrepeatable} must not be repeated, so it runs once and agreement is null"
            )
            warn(Note(WarningCode.NO_AGREEMENT, text))

    def _note_unscored(self, warning: Note | None) -> None:
        if warning:
            self.captures.note_structured_call()
            warn(warning)
        else:
            self.captures.note_other_call(self._offers_tools)

    def passed_through(self, sdk_object: Any, plan: PassThrough) -> Any:
        """The response to a structured call has `extraction` even when it was not scored."""
        if plan.warning:
            attach(sdk_object, None)
        return sdk_object

    def deliver(self, response: Response) -> Any:
        """Return the response in the form that the caller asked for. A parsed stream may need an await."""
        if response.extraction:
            self.captures.add(response.extraction, response.saved)
        elif response.error:
            self.captures.note_structured_call()
        else:
            self._note_unscored(response.warning)
        steps, form = self._steps, self._method.form
        if form is Form.PARSED and not self._stream:
            return response.parsed()
        raw = raw_response(
            steps.client,
            self._method.api,
            response,
            form,
            is_async=steps.is_async,
            stream=self._stream,
            seconds=time.monotonic() - self._started_at,
        )
        return raw.parse() if form is Form.PARSED else raw


def _call(steps: Steps, method: Method, /, **arguments: Any) -> Any:
    call = _PlannedCall(steps, method, arguments)
    if isinstance(call.plan, PassThrough):
        with steps.shared.slots:
            return call.passed_through(method.original(**call.plan.arguments), call.plan)
    return call.deliver(steps.respond(call.plan, call.captures))


async def _call_async(steps: Steps, method: Method, /, **arguments: Any) -> Any:
    call = _PlannedCall(steps, method, arguments)
    if isinstance(call.plan, PassThrough):
        async with steps.shared.async_slots.here():
            return call.passed_through(await method.original(**call.plan.arguments), call.plan)
    delivered = call.deliver(await steps.respond_async(call.plan, call.captures))
    return await delivered if inspect.iscoroutine(delivered) else delivered


@contextmanager
def _streaming(steps: Steps, method: Method, /, **arguments: Any) -> Iterator[Any]:
    call = _PlannedCall(steps, method, arguments)
    if isinstance(call.plan, PassThrough):
        with method.original(**call.plan.arguments) as response:
            yield response
    else:
        yield call.deliver(steps.respond(call.plan, call.captures))


@asynccontextmanager
async def _streaming_async(steps: Steps, method: Method, /, **arguments: Any) -> AsyncIterator[Any]:
    call = _PlannedCall(steps, method, arguments)
    if isinstance(call.plan, PassThrough):
        async with method.original(**call.plan.arguments) as response:
            yield response
    else:
        yield call.deliver(await steps.respond_async(call.plan, call.captures))


def _never_scored(steps: Steps, method: Method, /, **arguments: Any) -> Any:
    plan = _PlannedCall(steps, method, arguments).plan
    assert isinstance(plan, PassThrough)
    return method.original(**plan.arguments)
