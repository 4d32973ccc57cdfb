"""The real SDK clients, over a test's transport. Each SDK is imported only when its client is made."""

from typing import TYPE_CHECKING, Any

import httpx2

if TYPE_CHECKING:
    from anthropic import Anthropic, AsyncAnthropic
    from openai import AsyncOpenAI, OpenAI


class Transport(httpx2.BaseTransport, httpx2.AsyncBaseTransport):
    """An HTTP transport, sync and async, that makes SDK clients which send their requests to it.

    For any other client, pass `http_client=httpx2.Client(transport=...)`.
    """

    def credentials(self) -> dict[str, Any]:
        """Return the options that give a client its key."""
        return {"api_key": "not-a-key"}

    def _options(self, http_class: type[httpx2.Client | httpx2.AsyncClient], options: dict[str, Any]) -> Any:
        return self.credentials() | {"http_client": http_class(transport=self)} | options

    def openai(self, **options: Any) -> "OpenAI":
        """Return an `OpenAI` client on this transport. `options` go to its constructor."""
        from openai import OpenAI

        return OpenAI(**self._options(httpx2.Client, options))

    def async_openai(self, **options: Any) -> "AsyncOpenAI":
        """Return an `AsyncOpenAI` client on this transport. `options` go to its constructor."""
        from openai import AsyncOpenAI

        return AsyncOpenAI(**self._options(httpx2.AsyncClient, options))

    def anthropic(self, **options: Any) -> "Anthropic":
        """Return an `Anthropic` client on this transport. `options` go to its constructor."""
        from anthropic import Anthropic

        return Anthropic(**self._options(httpx2.Client, options))

    def async_anthropic(self, **options: Any) -> "AsyncAnthropic":
        """Return an `AsyncAnthropic` client on this transport. `options` go to its constructor."""
        from anthropic import AsyncAnthropic

        return AsyncAnthropic(**self._options(httpx2.AsyncClient, options))
