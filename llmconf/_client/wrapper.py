"""The wrapped clients. Whatever is not a structured call goes to the original."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Generic, Self, TypeVar, overload

from llmconf._client import send_async, send_sync
from llmconf._client.capabilities import CapabilityCache
from llmconf._client.plan import PassThrough, Plan, Settings, plan_call, plan_extract, plan_stream
from llmconf._client.response import attach, response_of
from llmconf._client.sampler import Sampler
from llmconf._client.transport import Sender
from llmconf._documents import Document
from llmconf._scoring.fail_safe import samples_wanted, score_and_save
from llmconf._scoring.scorer import Scorer
from llmconf.errors import InputError, NoUsableSample, warn
from llmconf.providers import Api
from llmconf.providers._pricing import Server
from llmconf.providers.api import Json
from llmconf.providers.reply import Reply
from llmconf.result import Extraction

T = TypeVar("T")
C = TypeVar("C")
OnReply = Callable[[Reply], None] | None

_SETTABLE = ("api_key", "auth_token", "access_token", "base_url", "organization", "project", "timeout")


@dataclass(frozen=True)
class Shared:
    """What a wrapper has in common with its copies."""

    settings: Settings
    apis: dict[str, Api]
    scorer: Scorer
    slots: threading.Semaphore
    async_slots: send_async.LoopSemaphores
    lessons: CapabilityCache = field(default_factory=CapabilityCache)


class Wrapped(Generic[C]):
    unwrapped: C
    """The original client."""
    _shared: Shared

    def __init__(self, client: C, shared: Shared) -> None:
        self.__dict__.update(unwrapped=client, _shared=shared)

    def __getattr__(self, name: str) -> Any:
        return _attribute(self, self, self.__dict__.get("unwrapped"), (), name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self.unwrapped, name, value)

    def __repr__(self) -> str:
        return f"llmconf.wrap({type(self.unwrapped).__name__})"

    def with_options(self, **options: Any) -> Self:
        client: Any = self.unwrapped
        return type(self)(client.with_options(**options), self._shared)

    copy = with_options

    def plan(
        self, schema: Any, document: str | Document, *, model: str, api: str | None = None, **options: Any
    ) -> Plan:
        """What `extract` would ask for. It checks the input, and sends nothing."""
        named = self._shared.apis
        if api is not None and api not in named:
            raise InputError(f"api must be {' or '.join(map(repr, named))} for this client, not {api!r}")
        chosen = named[api or next(iter(named))]
        server = Server.of(self.unwrapped, chosen.sdk)
        return plan_extract(chosen, server, self._shared.settings, schema, document, model, options)

    def _plan_call(self, api: Api, method: str, arguments: Json) -> Plan | PassThrough:
        server = Server.of(self.unwrapped, api.sdk)
        plan = plan_call(api, server, self._shared.settings, arguments, method == "parse")
        _announce(plan)
        return plan

    def _start(self, plan: Plan, paid: Sequence[Reply] = ()) -> tuple[Sampler, Sender]:
        client: Any = self.unwrapped
        # The copy is kept, since a cloud's client signs in on first use. It follows changes to the original.
        state = [getattr(client, name, None) for name in _SETTABLE]
        seen, copy = self.__dict__.get("_copy", (None, None))
        if seen != state:
            copy = client.with_options(max_retries=0)
            self.__dict__["_copy"] = state, copy
        shared = self._shared
        wanted = partial(samples_wanted, shared.scorer, plan.job)
        return Sampler(plan, wanted, shared.lessons, paid), Sender(plan, copy, client.max_retries)

    def _score_and_save(self, sampler: Sampler) -> Extraction[Any]:
        return score_and_save(self._shared.scorer, sampler.plan.job, sampler.sample_set())

    def _response(self, sampler: Sampler) -> tuple[Any, str | None]:
        try:
            result = self._score_and_save(sampler)
        except NoUsableSample as error:
            return response_of(sampler, None, error)
        return response_of(sampler, result)


class Client(Wrapped[C]):
    """A sync client whose structured calls are scored."""

    @overload
    def extract(
        self, schema: type[T], document: str | Document, *, model: str, **options: Any
    ) -> Extraction[T]: ...
    @overload
    def extract(
        self, schema: Any, document: str | Document, *, model: str, **options: Any
    ) -> Extraction[Any]: ...
    def extract(
        self, schema: Any, document: str | Document, *, model: str, **options: Any
    ) -> Extraction[Any]:
        """Extract with llmconf's own prompt. `options` are llmconf's keywords and the API's parameters."""
        return self.draw(self.plan(schema, document, model=model, **options))

    def draw(self, plan: Plan, *, paid: Sequence[Reply] = (), on_reply: OnReply = None) -> Extraction[Any]:
        """Draw the samples that `paid` lacks, and score them all.

        `on_reply` gets each new reply as it arrives.
        """
        draw, sender = self._start(plan, paid)
        send_sync.run(draw, sender, self._shared.slots, on_reply)
        return self._score_and_save(draw)

    def _call(self, api: Api, method: str, plain: Callable[..., Any], /, **arguments: Any) -> Any:
        plan = self._plan_call(api, method, arguments)
        if isinstance(plan, PassThrough):
            with self._shared.slots:
                return _passed(plain(**plan.arguments), plan)
        draw, sender = self._start(plan)
        send_sync.run(draw, sender, self._shared.slots, None)
        return _warned(*self._response(draw))

    def __enter__(self) -> Self:
        self.unwrapped.__enter__()  # type: ignore[attr-defined]
        return self

    def __exit__(self, *error: object) -> None:
        self.unwrapped.__exit__(*error)  # type: ignore[attr-defined]


class AsyncClient(Wrapped[C]):
    """An async client whose structured calls are scored. Its methods are those of `Client`."""

    @overload
    async def extract(
        self, schema: type[T], document: str | Document, *, model: str, **options: Any
    ) -> Extraction[T]: ...
    @overload
    async def extract(
        self, schema: Any, document: str | Document, *, model: str, **options: Any
    ) -> Extraction[Any]: ...
    async def extract(
        self, schema: Any, document: str | Document, *, model: str, **options: Any
    ) -> Extraction[Any]:
        return await self.draw(self.plan(schema, document, model=model, **options))

    async def draw(
        self, plan: Plan, *, paid: Sequence[Reply] = (), on_reply: OnReply = None
    ) -> Extraction[Any]:
        """`on_reply` is a plain function. It runs in a thread, so it may block."""
        draw, sender = self._start(plan, paid)
        await send_async.run(draw, sender, self._shared.async_slots.here(), on_reply)
        return await send_async.off_loop(partial(self._score_and_save, draw))

    async def _call(self, api: Api, method: str, plain: Callable[..., Any], /, **arguments: Any) -> Any:
        plan = self._plan_call(api, method, arguments)
        slots = self._shared.async_slots.here()
        if isinstance(plan, PassThrough):
            async with slots:
                return _passed(await plain(**plan.arguments), plan)
        draw, sender = self._start(plan)
        await send_async.run(draw, sender, slots, None)
        return _warned(*await send_async.off_loop(partial(self._response, draw)))

    async def __aenter__(self) -> Self:
        await self.unwrapped.__aenter__()  # type: ignore[attr-defined]
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.unwrapped.__aexit__(*error)  # type: ignore[attr-defined]


@dataclass(eq=False, repr=False)
class _Resource:
    """`client.chat`, `client.chat.completions` and the like."""

    _owner: Wrapped[Any]
    _inner: Any
    _path: tuple[str, ...]

    def __getattr__(self, name: str) -> Any:
        if name in ("_owner", "_inner", "_path"):
            raise AttributeError(name)
        return _attribute(self._owner, self, self._inner, self._path, name)


def _attribute(owner: Wrapped[Any], holder: object, inner: Any, path: tuple[str, ...], name: str) -> Any:
    found = getattr(inner, name)
    for api in owner._shared.apis.values():
        if path == api.resource and name in ("create", "parse"):
            return partial(owner._call, api, name, found)
        if path == api.resource and name == "stream":
            return partial(_stream, api, found)
        if (*path, name) == api.resource[: len(path) + 1]:
            return holder.__dict__.setdefault(name, _Resource(owner, found, (*path, name)))
    return found


def _stream(api: Api, plain: Callable[..., Any], /, **arguments: Any) -> Any:
    plan = plan_stream(api, arguments)
    _announce(plan)
    return plain(**plan.arguments)


def _announce(plan: Plan | PassThrough) -> None:
    if isinstance(plan, PassThrough) and plan.why:
        warn(f"a call with {plan.why} runs once, and is not scored")
    elif isinstance(plan, Plan) and plan.once:
        warn(f"a call with {plan.once} must not be repeated, so it runs once and agreement is null")


def _warned(response: Any, warning: str | None) -> Any:
    if warning:
        warn(warning)
    return response


def _passed(response: Any, plan: PassThrough) -> Any:
    if plan.why:
        attach(response, None)
    return response
