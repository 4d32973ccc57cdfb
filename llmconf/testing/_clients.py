"""The real SDK clients, over a transport of ours."""

from typing import TYPE_CHECKING, Any

import httpx2

if TYPE_CHECKING:
    from anthropic import Anthropic, AsyncAnthropic
    from openai import AsyncOpenAI, OpenAI


class Transport(httpx2.BaseTransport, httpx2.AsyncBaseTransport):
    """Its methods take the options of the SDK's client. For any other client, pass it as `transport=`."""

    def credentials(self) -> dict[str, Any]:
        return {"api_key": "not-a-key"}

    def _options(self, http: type[httpx2.Client | httpx2.AsyncClient], options: dict[str, Any]) -> Any:
        return self.credentials() | {"http_client": http(transport=self)} | options

    def openai(self, **options: Any) -> "OpenAI":
        from openai import OpenAI

        return OpenAI(**self._options(httpx2.Client, options))

    def async_openai(self, **options: Any) -> "AsyncOpenAI":
        from openai import AsyncOpenAI

        return AsyncOpenAI(**self._options(httpx2.AsyncClient, options))

    def anthropic(self, **options: Any) -> "Anthropic":
        from anthropic import Anthropic

        return Anthropic(**self._options(httpx2.Client, options))

    def async_anthropic(self, **options: Any) -> "AsyncAnthropic":
        from anthropic import AsyncAnthropic

        return AsyncAnthropic(**self._options(httpx2.AsyncClient, options))
