"""`wrap`: check the options, and pick the wrapper that suits the client."""

import inspect
import threading
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack, overload

from llmconf._client import send_async
from llmconf._client.plan import Settings
from llmconf._client.wrapper import AsyncClient, Client, Shared, Wrapped
from llmconf._schema import Rule
from llmconf._scoring.options import Options
from llmconf._scoring.scorer import Scorer
from llmconf._signals.user_code import UserSignal
from llmconf.errors import InputError
from llmconf.providers import apis_of
from llmconf.providers._pricing import load_prices

if TYPE_CHECKING:
    from openai import AsyncOpenAI, OpenAI

    from llmconf._client import hints
    from llmconf.store._database import StoreLocation


class WrapKeywords(TypedDict, total=False):
    n_samples: int | Literal["auto"]
    evidence: bool
    store: "StoreLocation | None"
    max_concurrency: int
    rules: Sequence[Rule]
    signals: Mapping[str, UserSignal] | None
    borrow_from: str | None


@overload
def wrap(client: "OpenAI", **options: Unpack[WrapKeywords]) -> "hints.OpenAI": ...
@overload
def wrap(client: "AsyncOpenAI", **options: Unpack[WrapKeywords]) -> "hints.AsyncOpenAI": ...
@overload
def wrap(client: "hints.AnyAnthropic", **options: Unpack[WrapKeywords]) -> "hints.Anthropic": ...
@overload
def wrap(client: "hints.AnyAsyncAnthropic", **options: Unpack[WrapKeywords]) -> "hints.AsyncAnthropic": ...
def wrap(
    client: Any,
    *,
    n_samples: int | Literal["auto"] = 5,
    evidence: bool = True,
    store: "StoreLocation | None" = None,
    max_concurrency: int = 64,
    rules: Sequence[Rule] = (),
    signals: Mapping[str, UserSignal] | None = None,
    borrow_from: str | None = None,
) -> Any:
    """Wrap an OpenAI or Anthropic client, sync or async, so that its structured calls are scored.

    `evidence=False` leaves the caller's prompt and schema alone. With no `store`, nothing is written.
    `max_concurrency` limits the requests in flight over all calls on this wrapper and its copies.
    """
    client = client.unwrapped if isinstance(client, Wrapped) else client
    sdks = {kind.__module__.partition(".")[0] for kind in type(client).__mro__}
    apis = apis_of(*sdks)
    if not apis or not hasattr(client, "with_options"):
        raise InputError(f"wrap takes an OpenAI or Anthropic client, not {type(client).__name__}")
    if type(max_concurrency) is not int or max_concurrency < 1:
        raise InputError("max_concurrency must be a whole number, 1 or more")
    defaults = Options(n_samples=n_samples, rules=rules, signals=signals or {}, borrow_from=borrow_from)
    load_prices()
    database = None
    if store is not None:
        from llmconf.store._database import open_database

        database = open_database(store)
    slots = threading.Semaphore(max_concurrency), send_async.LoopSemaphores(max_concurrency)
    shared = Shared(Settings(defaults, evidence), apis, Scorer(database), *slots)
    return (AsyncClient if inspect.iscoroutinefunction(client.close) else Client)(client, shared)
