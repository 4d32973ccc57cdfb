"""One structured request: the bodies that draw its samples, and how to read their replies. No I/O."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

from llmconf._pipeline import PipelineKey, digest
from llmconf._schema import Schema, without_keywords
from llmconf.providers._evidence import envelope
from llmconf.providers._instructions import fill, instructions
from llmconf.providers._pricing import Server, price
from llmconf.providers.api import Api, Json, Target, dig, omit, put, string, walk
from llmconf.providers.reply import Reply, SampleRequest, from_cache, sample_of
from llmconf.result import Usage

VARIED_TEMPERATURE = 0.7
"""For the samples after the first, where the caller's settings would make them all the same."""

_SAMPLING = (
    "temperature",
    "top_p",
    "top_k",
    "min_p",
    "frequency_penalty",
    "presence_penalty",
    "reasoning_effort",
    "reasoning.effort",
    "output_config.effort",
    "thinking.type",
    "thinking.budget_tokens",
)
# At or below these, a model all but always takes its likeliest token.
_GREEDY = {"temperature": 0.1, "top_p": 0.1, "top_k": 1}
_NO_PROXY_CACHE = {"cache": {"no-cache": True, "no-store": True}}
"""LiteLLM's own parameter, which any other server would refuse."""
_BASE64 = re.compile(r"[A-Za-z0-9+/:;,.=-]{6000}")


@dataclass(frozen=True)
class Request:
    api: Api
    params: Json = field(repr=False)
    """The body of the plain call."""
    target: Target
    schema: Schema
    prompt: str | None
    """The prompt's part of the pipeline."""
    server: Server = Server()  # noqa: RUF009
    without: frozenset[str] = frozenset()
    """What no body of this request has, as in `SampleRequest`."""
    task: bool = False
    """llmconf writes the whole prompt."""

    @classmethod
    def for_extract(
        cls,
        api: Api,
        schema: Schema,
        text: str,
        model: str,
        *,
        options: Mapping[str, Any] | None = None,
        evidence: bool = True,
        prompt_version: str | None = None,
        server: Server = Server(),  # noqa: B008
    ) -> "Request":
        """`options` are further parameters of the API, such as `temperature`."""
        enforced = api.format_for(schema)
        name = re.sub(r"[^\w-]", "_", schema.name, flags=re.ASCII)[:64]
        own = api.extraction(text, name, enforced or without_keywords(schema.json))
        target = api.target(own)
        assert target is not None
        params = {"model": model} | own
        for key, value in (options or {}).items():
            both = isinstance(value, dict) and isinstance(own.get(key), dict)
            params[key] = value | own[key] if both else value
        wording = [instructions(schema, True, evidence), *(params.get(key) for key in api.prompt_keys[:-1])]
        without = frozenset(["evidence"] * (not evidence) + ["schema"] * (enforced is None))
        return cls(api, params, target, schema, prompt_version or digest(wording), server, without, task=True)

    @property
    def model(self) -> str:
        """As the caller names it. On Azure this is a deployment."""
        return string(self.params.get("model"))

    @cached_property
    def greedy(self) -> list[str]:
        """The caller's settings that would make every sample the same."""
        values = {key: self.params.get(key) for key in _GREEDY}
        return [
            key
            for key, value in values.items()
            if isinstance(value, int | float) and value <= _GREEDY[key] and (key != "top_k" or value == 1)
        ]

    @property
    def wants_logprobs(self) -> bool:
        """The caller asked for them too."""
        return self._with_logprobs(self.params) == self.params

    @property
    def has_logprobs(self) -> bool:
        """Tool arguments come without them."""
        return bool(self.api.logprobs_request) and not self.target.tool

    @cached_property
    def input_tokens(self) -> int:
        """A rough count."""
        return sum(_tokens_in(part) for part in walk(self.body(SampleRequest())) if isinstance(part, str))

    def body(self, ask: SampleRequest) -> Json:
        """The JSON to send."""
        api, without = self.api, self.without | ask.without
        params = self._prompted(without)
        if self.has_logprobs and "logprobs" not in without:
            params = self._with_logprobs(params)
        if ask.n > 1:
            params = params | {"n": ask.n}
        if ask.index:
            params = api.for_extra_sample(self._varied(params, ask.index))
        if ask.cache and "cache" not in without:
            params = api.cached(params, self._cache_key)
        return _NO_PROXY_CACHE | params if "proxy cache" in without else params

    def _prompted(self, without: frozenset[str]) -> Json:
        evidence = "evidence" not in without
        schema = _as_sent(json.dumps(dig(self.params, *self.target.place)), evidence)
        params: Json = put(self.params, self.target.place, schema)
        parts = [instructions(self.schema, self.task, evidence)]
        if "schema" in without:
            params = self.api.without_output_format(params, self.target)
            if self.target.tool:
                parts.append(fill("tool", tool=string(self.target.name)))
            else:
                parts.append(fill("schema", schema=json.dumps(schema, ensure_ascii=False)))
        text = "\n\n".join(filter(None, parts))
        return self.api.add_system_prompt(params, text) if text else params

    def _with_logprobs(self, params: Json) -> Json:
        for key, value in self.api.logprobs_request.items():
            merged = (
                list(dict.fromkeys([*(params.get(key) or ()), *value])) if isinstance(value, list) else value
            )
            params = params | {key: merged}
        return params

    def _varied(self, params: Json, index: int) -> Json:
        params = omit(params, *self.greedy)
        if "temperature" in self.greedy:
            params["temperature"] = VARIED_TEMPERATURE
        if isinstance(params.get("seed"), int):
            params["seed"] += index
        return params

    @cached_property
    def _cache_key(self) -> str:
        return digest([self.params.get(key) for key in self.api.prompt_keys])

    def read(
        self,
        body: Any,
        ask: SampleRequest,
        headers: Mapping[str, str] | None = None,
        *,
        batch: bool = False,
    ) -> Reply | None:
        """None if the body is no reply, as when a gateway sends an error with status 200."""
        choices = self.api.choices(body, self.target) if isinstance(body, dict) else []
        if not choices:
            return None
        evidence, headers = "evidence" not in self.without | ask.without, headers or {}
        samples = [sample_of(choice, self.schema, evidence) for choice in choices[: ask.n]]
        model = string(body.get("model")) or self.model
        tokens = self.api.tokens(body.get("usage") or {})
        rate = {key: body.get(key) or dig(body, "usage", key) for key in ("service_tier", "speed")}
        context = {"processing": "batch"} if batch else {k: v for k, v in rate.items() if string(v)}
        counts = [part for part in walk(body.get("usage")) if type(part) is int]
        free = bool(counts) and not any(counts)
        known = tokens.input or tokens.output or (free and from_cache(headers))
        cost = price(tokens, model, self.api.sdk, self.server, context) if known else None
        usage = Usage(1, tokens.input, tokens.cache_read, tokens.output, cost)
        name = string(body.get("id")) or None
        return Reply(samples, model, usage, ask, name, from_cache(headers), free, body, headers)

    def pipeline(
        self, model: str, schema_version: str, n_samples: int | str, without: frozenset[str] = frozenset()
    ) -> PipelineKey:
        """Only what changes the samples counts: not the seed, nor whether they came by `n`."""
        without |= self.without
        settings = {"n": n_samples} | {key: dig(self.params, *key.split(".")) for key in _SAMPLING}
        settings["evidence"] = "off" if "evidence" in without else "on"
        settings["schema"] = "prompted" if "schema" in without else None
        sampling = " ".join(
            f"{key}={value:g}" if isinstance(value, float) else f"{key}={value}"
            for key, value in settings.items()
            if value is not None
        )
        provider = "@".join(filter(None, (self.api.name, self.server.name)))
        return PipelineKey(provider, model, self.prompt, schema_version, sampling)


@lru_cache(maxsize=256)
def _as_sent(schema: str, evidence: bool) -> Json:
    cleaned: Json = without_keywords(json.loads(schema))
    return envelope(cleaned) if evidence else cleaned


def _tokens_in(text: str) -> int:
    """Four bytes a token, but an image or file in base64 costs about 1,500 whatever its size."""
    size = len(text) if text.isascii() else len(text.encode("utf-8", "replace"))
    return 1500 if size >= 6000 and _BASE64.match(text) else size // 4
