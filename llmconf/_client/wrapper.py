"""The wrapped clients. A structured call takes three steps: sample, score, save.

Only sampling differs between the sync and the async client. Any other call goes to the original client.
"""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from os import PathLike
from typing import Any, Generic, Self, TypeVar, overload

from llmconf._client import send_async, send_sync
from llmconf._client.attachment_reader import AttachmentReader
from llmconf._client.capabilities import CapabilityCache
from llmconf._client.plan import (
    GivenDocument,
    PassThrough,
    Plan,
    Settings,
    plan_call,
    plan_extract,
    plan_stream,
)
from llmconf._client.proxy import SdkMethod, proxy_if_on_path
from llmconf._client.response import Response, attach, scored_response, unscored_response
from llmconf._client.sampler import Sampler
from llmconf._client.transport import Sender
from llmconf._pipeline import PipelineKey
from llmconf._sample import Sample
from llmconf._scoring import fail_safe
from llmconf._scoring.scorer import Scorer
from llmconf.errors import InputError, NoUsableSample, warn
from llmconf.notes import Note, WarningCode
from llmconf.providers._json import Json
from llmconf.providers._pricing import Server
from llmconf.providers.api import Api
from llmconf.providers.reply import Reply
from llmconf.result import Extraction

T = TypeVar("T")
C = TypeVar("C")
OnReply = Callable[[Reply], None] | None

_SETTABLE = ("api_key", "auth_token", "access_token", "base_url", "organization", "project", "timeout")
"""The attributes that a program may set on a client after it has wrapped it."""


@dataclass(frozen=True)
class Shared:
    """What a wrapper has in common with its copies."""

    settings: Settings
    apis: dict[str, Api]
    scorer: Scorer
    slots: threading.Semaphore
    async_slots: send_async.LoopSemaphores
    capabilities: CapabilityCache = field(default_factory=CapabilityCache)


class Wrapped(Generic[C]):
    """What the sync and the async client have in common."""

    unwrapped: C
    """The original client."""
    _shared: Shared

    def __init__(self, client: C, shared: Shared) -> None:
        # An ordinary assignment would go to the original client.
        self.__dict__.update(unwrapped=client, _shared=shared)

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(self.__dict__.get("unwrapped"), name)
        apis = tuple(self._shared.apis.values())
        return proxy_if_on_path(self, attribute, (name,), apis, self._replacement)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self.unwrapped, name, value)

    def __repr__(self) -> str:
        return f"llmconf.wrap({type(self.unwrapped).__name__})"

    def with_options(self, **options: Any) -> Self:
        """Return a wrapped copy with other SDK options. It shares the store and the limit on requests."""
        client: Any = self.unwrapped
        return type(self)(client.with_options(**options), self._shared)

    copy = with_options

    def plan(
        self, schema: Any, document: GivenDocument, *, model: str, api: str | None = None, **options: Any
    ) -> Plan:
        """Check the input of an extraction and write its request, without sending anything.

        Args:
            schema: A pydantic model or a JSON Schema.
            document: The text to extract from, a `Document`, or the `Path` of a file such as a PDF.
            model: The model's name.
            api: "chat" or "responses" on an OpenAI client. The default is "chat".
            **options: llmconf's keywords, `send` and the API's parameters, as for `extract`.

        Returns:
            A plan to pass to `draw`.

        Raises:
            InputError: The schema, the document or an option cannot be used.

        Example:
            >>> import llmconf
            >>> from llmconf.testing import FakeProvider
            >>> fake = FakeProvider({"total": 27.8})
            >>> schema = {"type": "object", "properties": {"total": {"type": "number"}}}
            >>> plan = llmconf.wrap(fake.openai()).plan(schema, "Total 27.80", model="any")
            >>> fake.requests
            []
        """
        apis = self._shared.apis
        if api is not None and api not in apis:
            raise InputError(f"api must be {' or '.join(map(repr, apis))} for this client, not {api!r}")
        chosen = apis[api or next(iter(apis))]
        server = Server.of(self.unwrapped, chosen.sdk)
        return plan_extract(chosen, server, self._shared.settings, schema, document, model, options)

    def _replacement(self, api: Api, method: str, sdk_method: SdkMethod) -> SdkMethod:
        """Return what stands in for the SDK's `create`, `parse` or `stream`."""
        if method == "stream":
            return partial(_stream, api, sdk_method)
        return partial(self._call, api, method, sdk_method)

    def _plan_call(self, api: Api, method: str, arguments: Json) -> Plan | PassThrough:
        server = Server.of(self.unwrapped, api.sdk)
        plan = plan_call(api, server, self._shared.settings, arguments, called_parse=method == "parse")
        _warn_of(plan)
        return plan

    def _sampler(self, plan: Plan, paid: Sequence[Reply], sender: Sender) -> Sampler:
        """Start to read the plan's attachments, and return the sampler that will wait for them."""

        def wanted(pipeline: PipelineKey | None, samples: Sequence[Sample]) -> int:
            # The sampler's plan gains its document once the attachments are read.
            return fail_safe.samples_wanted(self._shared.scorer, sampler.plan.job, pipeline, samples)

        reader = AttachmentReader(plan, sender.remaining)
        sampler: Sampler = Sampler(plan, wanted, self._shared.capabilities, paid, reader.finished_plan)
        return sampler

    def _sender(self, plan: Plan) -> Sender:
        client: Any = self.unwrapped
        # The copy is kept, since a cloud's client signs in on first use. It follows changes to the original.
        settings = [getattr(client, name, None) for name in _SETTABLE]
        copied_settings, copy = self.__dict__.get("_copy_without_retries", (None, None))
        if copied_settings != settings:
            copy = client.with_options(max_retries=0)
            self.__dict__["_copy_without_retries"] = settings, copy
        return Sender(plan, copy, client.max_retries)

    def _score_and_save(self, sampler: Sampler) -> Extraction[Any]:
        """Take the second and third steps."""
        scorer = self._shared.scorer
        # This comes first, since it waits for the attachments and gives the plan its document.
        sample_set = sampler.sample_set()
        record = fail_safe.score(scorer, sampler.plan.job, sample_set)
        fail_safe.save(scorer.database, record)
        return record.result

    def _respond(self, sampler: Sampler) -> Response:
        """Score and save, and put the outcome in the SDK's own type."""
        try:
            extraction = self._score_and_save(sampler)
        except NoUsableSample as error:
            return unscored_response(sampler, error)
        return scored_response(sampler, extraction)


class Client(Wrapped[C]):
    """A sync client whose structured calls are scored. `llmconf.wrap` makes one."""

    @overload
    def extract(
        self, schema: type[T], document: GivenDocument, *, model: str, **options: Any
    ) -> Extraction[T]: ...
    @overload
    def extract(
        self, schema: Any, document: GivenDocument, *, model: str, **options: Any
    ) -> Extraction[Any]: ...
    def extract(self, schema: Any, document: GivenDocument, *, model: str, **options: Any) -> Extraction[Any]:
        """Extract data from a document with llmconf's own prompt, in the same way on every provider.

        Args:
            schema: A pydantic model or a JSON Schema.
            document: The text to extract from, a `Document`, or the `Path` of a file such as a PDF.
            model: The model's name.
            **options: llmconf's keywords (`document_id`, `doc_class`, `prompt_version`, `n_samples`, `rules`,
                `signals` and `borrow_from`), `api` as for `plan`, and the API's own parameters, such as
                `temperature` and `timeout`. With `send="pages"`, the model gets the document's PDF or image
                instead of its text.

        Returns:
            The voted data, with a confidence and a decision for each field.

        Raises:
            InputError: The schema, the document or an option cannot be used. Nothing was sent.
            NoUsableSample: Every sample was cut off, refused, filtered or invalid. If no request was
                answered at all, the SDK's own error is raised instead.

        Example:
            >>> import llmconf
            >>> from llmconf.testing import FakeProvider
            >>> client = llmconf.wrap(FakeProvider({"total": 27.8}).anthropic())
            >>> schema = {"type": "object", "properties": {"total": {"type": "number"}}}
            >>> client.extract(schema, "Total 27.80", model="any").data
            {'total': 27.8}
        """
        return self.draw(self.plan(schema, document, model=model, **options))

    def draw(self, plan: Plan, *, paid: Sequence[Reply] = (), on_reply: OnReply = None) -> Extraction[Any]:
        """Draw the samples of a plan, score them, and save the extraction if there is a store.

        Args:
            plan: What `plan` returned.
            paid: Replies to the same plan from an earlier attempt. Only the samples they lack are drawn.
            on_reply: A function that is called with each new reply as it arrives.

        Returns:
            The extraction, as from `extract`.

        Raises:
            NoUsableSample: Every sample was cut off, refused, filtered or invalid.

        Example:
            >>> import llmconf
            >>> from llmconf.testing import FakeProvider
            >>> fake = FakeProvider({"total": 27.8})
            >>> client = llmconf.wrap(fake.anthropic())
            >>> schema = {"type": "object", "properties": {"total": {"type": "number"}}}
            >>> plan, replies = client.plan(schema, "Total 27.80", model="any"), []
            >>> client.draw(plan, on_reply=replies.append).samples_drawn, len(fake.requests)
            (5, 5)
            >>> client.draw(plan, paid=replies).samples_drawn, len(fake.requests)
            (5, 5)
        """
        sampler = self._sample(plan, paid, on_reply)
        return self._score_and_save(sampler)

    def _call(self, api: Api, method: str, sdk_method: SdkMethod, /, **arguments: Any) -> Any:
        plan = self._plan_call(api, method, arguments)
        if isinstance(plan, PassThrough):
            with self._shared.slots:
                return _passed_through(sdk_method(**plan.arguments), plan)
        sampler = self._sample(plan)
        return _deliver(self._respond(sampler))

    def _sample(self, plan: Plan, paid: Sequence[Reply] = (), on_reply: OnReply = None) -> Sampler:
        """Take the first step."""
        sender = self._sender(plan)
        sampler = self._sampler(plan, paid, sender)
        send_sync.run(sampler, sender, self._shared.slots, on_reply)
        return sampler

    def __enter__(self) -> Self:
        self.unwrapped.__enter__()  # type: ignore[attr-defined]
        return self

    def __exit__(self, *error: object) -> None:
        self.unwrapped.__exit__(*error)  # type: ignore[attr-defined]


class AsyncClient(Wrapped[C]):
    """An async client whose structured calls are scored. It scores and saves in a thread, off the loop."""

    @overload
    async def extract(
        self, schema: type[T], document: GivenDocument, *, model: str, **options: Any
    ) -> Extraction[T]: ...
    @overload
    async def extract(
        self, schema: Any, document: GivenDocument, *, model: str, **options: Any
    ) -> Extraction[Any]: ...
    async def extract(
        self, schema: Any, document: GivenDocument, *, model: str, **options: Any
    ) -> Extraction[Any]:
        """Extract data from a document with llmconf's own prompt. See `Client.extract`."""
        make_plan = partial(self.plan, schema, document, model=model, **options)
        uses_file = isinstance(document, PathLike) or options.get("send") == "pages"
        return await self.draw(await send_async.off_loop(make_plan) if uses_file else make_plan())

    async def draw(
        self, plan: Plan, *, paid: Sequence[Reply] = (), on_reply: OnReply = None
    ) -> Extraction[Any]:
        """Draw the samples of a plan, score them and save the extraction. See `Client.draw`.

        `on_reply` is a plain function. It runs in a thread, so it may block.
        """
        sampler = await self._sample(plan, paid, on_reply)
        return await send_async.off_loop(partial(self._score_and_save, sampler))

    async def _call(self, api: Api, method: str, sdk_method: SdkMethod, /, **arguments: Any) -> Any:
        plan = self._plan_call(api, method, arguments)
        if isinstance(plan, PassThrough):
            async with self._shared.async_slots.here():
                return _passed_through(await sdk_method(**plan.arguments), plan)
        sampler = await self._sample(plan)
        return _deliver(await send_async.off_loop(partial(self._respond, sampler)))

    async def _sample(self, plan: Plan, paid: Sequence[Reply] = (), on_reply: OnReply = None) -> Sampler:
        """Take the first step."""
        sender = self._sender(plan)
        sampler = self._sampler(plan, paid, sender)
        await send_async.run(sampler, sender, self._shared.async_slots.here(), on_reply)
        return sampler

    async def __aenter__(self) -> Self:
        await self.unwrapped.__aenter__()  # type: ignore[attr-defined]
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.unwrapped.__aexit__(*error)  # type: ignore[attr-defined]


def _stream(api: Api, sdk_method: SdkMethod, /, **arguments: Any) -> Any:
    plan = plan_stream(api, arguments)
    _warn_of(plan)
    return sdk_method(**plan.arguments)


def _warn_of(plan: Plan | PassThrough) -> None:
    if isinstance(plan, PassThrough) and plan.warning:
        warn(plan.warning)
    elif isinstance(plan, Plan) and plan.unrepeatable:
        text = f"a call with {plan.unrepeatable} must not be repeated, so it runs once and agreement is null"
        warn(Note(WarningCode.NO_AGREEMENT, text))


def _deliver(response: Response) -> Any:
    """The warning is given here, in the caller's thread, so that it points at the caller's line."""
    if response.warning:
        warn(response.warning)
    return response.sdk_object


def _passed_through(response: Any, plan: PassThrough) -> Any:
    """The response to a structured call has `extraction` even when it was not scored."""
    if plan.warning:
        attach(response, None)
    return response
