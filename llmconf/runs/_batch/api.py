"""What each provider's batch API supplies."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import httpx2

from llmconf.providers.api import Api, Json, dig, string

EXPIRED, CANCELLED = 408, 499
"""The statuses given here to requests that were never run."""


class BatchResult(NamedTuple):
    custom_id: str
    status: int
    """As the plain request would have had it."""
    body: Any


class BatchEnd(NamedTuple):
    failure: str | None = None
    """Why the batch as a whole was turned down."""
    too_large: bool = False
    """It was turned down because the account's queue holds fewer tokens."""
    unanswered: int = EXPIRED
    """The status of a request that has no result."""


class BatchApi(ABC):
    def __init__(self, client: Any, api: Api) -> None:
        self.client, self.api = client, api
        # A retry after a lost answer would make a second batch, and pay for it.
        self.once = client.with_options(max_retries=0)

    @abstractmethod
    def line(self, custom_id: str, body: Json) -> Json: ...

    @abstractmethod
    def submit(self, lines: Sequence[bytes], token: str) -> str:
        """Start a batch of `line`s as JSON, and give its id."""

    @abstractmethod
    def find(self, token: str, size: int, since: float) -> list[str]:
        """The batches that a `submit` whose answer was lost may have made."""

    @abstractmethod
    def ending(self, batch_id: str) -> BatchEnd | None:
        """None while it runs."""

    @abstractmethod
    def results(self, batch_id: str) -> Iterator[BatchResult]:
        """In any order."""

    def clean_up(self, batch_id: str) -> None:  # noqa: B027
        """Remove what the provider keeps of a batch whose replies are stored."""


def error_of(sdk: Any, result: BatchResult) -> Exception:
    """The error that the SDK would have raised for the plain request."""
    inner = dig(result.body, "error") or {}
    message = string(dig(inner, "message")) or "the batch ended without running this request"
    response = httpx2.Response(result.status, request=httpx2.Request("POST", "/"))
    error: Exception = sdk.APIStatusError(message, response=response, body=inner)
    return error
