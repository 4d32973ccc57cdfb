"""The models of `also_ask`: their clients, and the plan that each gets for a call."""

import inspect
import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from llmconf._client.arguments import Arguments
from llmconf._client.capabilities import CapabilityCache
from llmconf._client.plan import Plan
from llmconf._client.send_async import LoopSemaphores
from llmconf._client.transport import Senders
from llmconf._pipeline import digest
from llmconf.errors import InputError
from llmconf.providers import LENGTH_KEYS, Api
from llmconf.providers._json import Json, omit
from llmconf.providers._pricing import Server
from llmconf.providers._translation.conversation import Untranslatable
from llmconf.providers._translation.request import translated

AlsoAsk = Sequence[tuple[Any, str] | tuple[Any, str, Mapping[str, Any]]]
"""For each other model: an SDK's client, the model's name, and perhaps parameters of its own."""

_NOT_PARAMETERS = ("model", "n", "stream", "tools", "tool_choice", "timeout", "extra_headers", "extra_query")


def name_in_pipeline(model: str, server: Server, parameters: Json) -> str:
    """Name another model as the caller does, since the pipeline must not change when no reply comes."""
    name = f"{model}@{server.name}" if server.name else model
    # As for the first model, a reply that fits the length limit is the same whatever the limit.
    shaping = omit(parameters, *LENGTH_KEYS)
    return f"{name}#{digest(shaping)[:6]}" if shaping else name


class OtherModel:
    """One entry of `also_ask`. It has slots of its own, so that a slow model never holds up the first."""

    def __init__(
        self, client: Any, apis: dict[str, Api], model: str, parameters: Json, max_concurrency: int
    ) -> None:
        self.client = client
        self.sdk = next(iter(apis.values())).sdk
        self.is_async = inspect.iscoroutinefunction(client.close)
        self.senders = Senders(client)
        self.capabilities = CapabilityCache()
        self.slots = threading.Semaphore(max_concurrency)
        self.async_slots = LoopSemaphores(max_concurrency)
        self._model, self._apis = model, apis
        self._api_name = parameters.get("api")
        self._parameters = omit(parameters, "api", "extra_body") | dict(parameters.get("extra_body") or {})
        self._check_parameters()
        self.name = name_in_pipeline(model, self._server, self._parameters)

    def plan(self, first: Plan) -> Plan:
        """Plan this model's one sample. It may convert images. Raises `Untranslatable`."""
        if first.unrepeatable:
            raise Untranslatable(first.unrepeatable)
        request = translated(first.request, self._api_for(first), self._server, self._model, self._parameters)
        job = replace(first.job, options=replace(first.job.options, n_samples=1))
        # The caller's headers and query are for the first provider alone.
        return Plan(job, request, Arguments({}, frozenset(self._parameters), transport={}))

    @property
    def _server(self) -> Server:
        return Server.of(self.client, self.sdk)

    def _api_for(self, first: Plan) -> Api:
        """Few servers have the Responses API, so it is used only on the first model's own server."""
        if self._api_name:
            return self._apis[self._api_name]
        if first.request.api in self._apis.values() and first.request.server == self._server:
            return first.request.api
        return next(iter(self._apis.values()))

    def _check_parameters(self) -> None:
        if self._api_name not in (None, *self._apis):
            choices = " or ".join(map(repr, self._apis))
            raise InputError(f"also_ask: api must be {choices} for {self._model}, not {self._api_name!r}")
        written = [key for api in self._apis.values() for key in (*api.prompt_keys, api.type_keyword)]
        if reserved := self._parameters.keys() & {*_NOT_PARAMETERS, *written}:
            raise InputError(
                f"also_ask takes no {min(reserved)!r} for {self._model}. llmconf writes the request, and a"
                " timeout or a header belongs on that model's client"
            )
