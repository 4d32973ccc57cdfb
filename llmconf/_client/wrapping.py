"""`wrap`: check the options, and pick the wrapper that suits the client."""

import inspect
import threading
from typing import TYPE_CHECKING, Any, Unpack, overload

from llmconf._client import send_async
from llmconf._client.plan import Settings
from llmconf._client.wrapper import AsyncClient, Client, Shared, Wrapped
from llmconf._scoring.options import DEFAULT_OPTIONS, DefaultKeywords, check_keywords
from llmconf._scoring.scorer import Scorer
from llmconf.errors import InputError
from llmconf.providers import Api, apis_of
from llmconf.providers._pricing import load_prices
from llmconf.providers._sdk_internals import load_internals

if TYPE_CHECKING:
    from openai import AsyncOpenAI, OpenAI

    from llmconf._client import hints
    from llmconf.store._database import StoreLocation

_DEFAULT_MAX_CONCURRENCY = 64


class WrapKeywords(DefaultKeywords, total=False):
    evidence: bool
    store: "StoreLocation | None"
    max_concurrency: int


@overload
def wrap(client: "OpenAI", **options: Unpack[WrapKeywords]) -> "hints.OpenAI": ...
@overload
def wrap(client: "AsyncOpenAI", **options: Unpack[WrapKeywords]) -> "hints.AsyncOpenAI": ...
@overload
def wrap(client: "hints.AnyAnthropic", **options: Unpack[WrapKeywords]) -> "hints.Anthropic": ...
@overload
def wrap(client: "hints.AnyAsyncAnthropic", **options: Unpack[WrapKeywords]) -> "hints.AsyncAnthropic": ...
def wrap(client: Any, **options: Unpack[WrapKeywords]) -> Any:
    """Wrap an OpenAI or Anthropic client, sync or async, so that its structured calls are scored.

    A call of `create` or `parse` with a schema draws several samples, and returns their vote in the SDK's
    own type with an added `extraction`. Any other call goes to the original client.

    Args:
        client: The SDK's client. A client that is already wrapped is wrapped anew, not twice.

    Keyword Args:
        n_samples: The samples for each extraction, 5 by default. "auto" draws more only while that could
            change the result.
        evidence: Whether to ask for quotes and self-reported scores, as it does by default. False leaves
            the caller's prompt and schema alone.
        store: A path, a database URL or a `Store`. Its calibrators and thresholds apply, and each
            extraction is saved in it. Without one, the built-in prior is used and nothing is written.
        max_concurrency: The most requests in flight, over all calls on this wrapper and its copies. The
            default is 64.
        rules: Your own checks on the data, as a list of `llmconf.Rule`.
        signals: Your own scores, as a dict from a name to a function of `(path, value, document)`.
        borrow_from: The class whose calibrator scores a class that has none yet.

    Returns:
        A client with the original's attributes, and with `extract`, `plan`, `draw` and `unwrapped`.
        A call can override `n_samples`, `rules`, `signals` and `borrow_from`.

    Raises:
        InputError: The client is of another kind, or an option has a bad value.
        LlmconfError: The installed version of the client's SDK has changed something that llmconf needs.

    Example:
        >>> import llmconf
        >>> from pydantic import BaseModel
        >>> from llmconf.testing import FakeProvider
        >>> class Invoice(BaseModel):
        ...     total: float
        >>> client = llmconf.wrap(FakeProvider({"total": 27.8}).openai(), n_samples=3)
        >>> response = client.chat.completions.parse(
        ...     model="any", messages=[{"role": "user", "content": "Total 27.80"}], response_format=Invoice
        ... )
        >>> response.choices[0].message.parsed, response.extraction.fields["total"].signals.agreement
        (Invoice(total=27.8), 1.0)
    """
    check_keywords("wrap", options, WrapKeywords.__optional_keys__)
    if isinstance(client, Wrapped):
        client = client.unwrapped
    apis = _apis_of_client(client)
    max_concurrency = options.get("max_concurrency", _DEFAULT_MAX_CONCURRENCY)
    if type(max_concurrency) is not int or max_concurrency < 1:
        raise InputError("max_concurrency must be a whole number, 1 or more")
    settings = Settings(DEFAULT_OPTIONS.updated(options), options.get("evidence", True))
    for api in apis.values():
        load_internals(api.sdk)
    load_prices()
    shared = Shared(
        settings=settings,
        apis=apis,
        scorer=_scorer_for(options.get("store")),
        slots=threading.Semaphore(max_concurrency),
        async_slots=send_async.LoopSemaphores(max_concurrency),
    )
    if inspect.iscoroutinefunction(client.close):
        return AsyncClient(client, shared)
    return Client(client, shared)


def _apis_of_client(client: Any) -> dict[str, Api]:
    # The SDK is told by the modules of the client's classes, so that no other SDK has to be imported.
    packages = {base.__module__.partition(".")[0] for base in type(client).__mro__}
    apis = apis_of(*packages)
    if not apis or not hasattr(client, "with_options"):
        raise InputError(f"wrap takes an OpenAI or Anthropic client, not {type(client).__name__}")
    return apis


def _scorer_for(store: "StoreLocation | None") -> Scorer:
    if store is None:
        return Scorer()
    # Without a store, nobody pays for loading SQLAlchemy.
    from llmconf.store._database import open_database

    return Scorer(open_database(store))
