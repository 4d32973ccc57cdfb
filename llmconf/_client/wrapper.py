"""The wrapped clients. A structured call takes three steps: sample, score, save.

Only sampling differs between the sync and the async client. Any other call goes to the original client.
"""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from os import PathLike
from typing import Any, Generic, Self, TypeVar, overload

from llmconf._client import send_async
from llmconf._client.attachment_reader import AttachmentReader
from llmconf._client.capabilities import CapabilityCache
from llmconf._client.drawing import Drawing, OnReply
from llmconf._client.other_models import OtherModel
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
from llmconf._client.sources import Sources
from llmconf._client.transport import Senders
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


@dataclass(frozen=True)
class Shared:
    """What a wrapper has in common with its copies."""

    settings: Settings
    apis: dict[str, Api]
    scorer: Scorer
    slots: threading.Semaphore
    async_slots: send_async.LoopSemaphores
    others: Sequence[OtherModel] = ()
    capabilities: CapabilityCache = field(default_factory=CapabilityCache)


class Wrapped(Generic[C]):
    """What the sync and the async client have in common."""

    unwrapped: C
    """The original client."""
    _shared: Shared
    _senders: Senders

    def __init__(self, client: C, shared: Shared) -> None:
        # An ordinary assignment would go to the original client.
        self.__dict__.update(unwrapped=client, _shared=shared, _senders=Senders(client))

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

    def _drawing(self, plan: Plan, paid: Sequence[Reply], on_reply: OnReply) -> Drawing:
        """Start to read the plan's attachments, and return the sampling step that will wait for them."""
        shared = self._shared
        if plan.other_models != shared.settings.other_models:
            # The plan is another wrapper's, and the pipeline must name the models that are really asked.
            plan = replace(plan, other_models=shared.settings.other_models)

        def wanted(pipeline: PipelineKey | None, samples: Sequence[Sample], of_other_model: bool) -> int:
            # The sampler's plan gains its document once the attachments are read.
            return fail_safe.samples_wanted(shared.scorer, first.plan.job, pipeline, samples, of_other_model)

        sender = self._senders.for_plan(plan)
        reader = AttachmentReader(plan, sender.remaining)
        sources = Sources(plan, wanted)
        paid_to_first = [reply for reply in paid if reply.other_model is None]
        first: Sampler = Sampler(
            plan, sources.wanted_of_first, shared.capabilities, paid_to_first, reader.finished_plan
        )
        return Drawing(sources, first, sender, shared.others, paid, on_reply)

    def _score_and_save(self, drawn: Drawing) -> Extraction[Any]:
        """Take the second and third steps."""
        scorer = self._shared.scorer
        # This comes first, since it waits for the attachments and gives the plan its document.
        sample_set = drawn.sources.sample_set(drawn.first)
        record = fail_safe.score(scorer, drawn.first.plan.job, sample_set)
        fail_safe.save(scorer.database, record)
        return record.result

    def _respond(self, drawn: Drawing) -> Response:
        """Score and save, and put the outcome in the SDK's own type."""
        try:
            extraction = self._score_and_save(drawn)
        except NoUsableSample as error:
            return unscored_response(drawn.first, error)
        return scored_response(drawn.first, extraction, drawn.sources.other_replies)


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
        return self._score_and_save(self._sample(plan, paid, on_reply))

    def _call(self, api: Api, method: str, sdk_method: SdkMethod, /, **arguments: Any) -> Any:
        plan = self._plan_call(api, method, arguments)
        if isinstance(plan, PassThrough):
            with self._shared.slots:
                return _passed_through(sdk_method(**plan.arguments), plan)
        return _deliver(self._respond(self._sample(plan)))

    def _sample(self, plan: Plan, paid: Sequence[Reply] = (), on_reply: OnReply = None) -> Drawing:
        """Take the first step."""
        drawing = self._drawing(plan, paid, on_reply)
        drawing.run(self._shared.slots)
        return drawing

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
        drawn = await self._sample(plan, paid, on_reply)
        return await send_async.off_loop(partial(self._score_and_save, drawn))

    async def _call(self, api: Api, method: str, sdk_method: SdkMethod, /, **arguments: Any) -> Any:
        plan = self._plan_call(api, method, arguments)
        if isinstance(plan, PassThrough):
            async with self._shared.async_slots.here():
                return _passed_through(await sdk_method(**plan.arguments), plan)
        drawn = await self._sample(plan)
        return _deliver(await send_async.off_loop(partial(self._respond, drawn)))

    async def _sample(self, plan: Plan, paid: Sequence[Reply] = (), on_reply: OnReply = None) -> Drawing:
        """Take the first step."""
        drawing = self._drawing(plan, paid, on_reply)
        await drawing.run_async(self._shared.async_slots.here())
        return drawing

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
