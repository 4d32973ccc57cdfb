"""From a finished draw to the SDK's own response."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from llmconf._client.sampler import Sampler
from llmconf.providers._evidence import without_opening
from llmconf.providers.api import TOOL_CALL, Choice, Json
from llmconf.providers.reply import Reply, data_of
from llmconf.result import Extraction


def response_of(
    draw: Sampler, result: Extraction[Any] | None, unusable: Exception | None = None
) -> tuple[Any, str | None]:
    """The response, and a warning if it could not be scored.

    With no usable sample it is the plain call's, and this raises whatever that would.
    """
    request, parse = draw.request, draw.plan.parse
    reply, position, choice = _chosen(draw, result) if result else _first(draw)
    body = request.api.with_content(reply.body, position, request.target, choice)
    # What the reply repeats of the request is the caller's own, without the request for evidence.
    body = body | {key: request.params.get(key) for key in request.api.echoed if body.get(key)}
    if usages := [paid.body["usage"] for paid in draw.replies if isinstance(paid.body.get("usage"), dict)]:
        body = body | {"usage": _summed(usages)}
    # The caller's validators ran once, on the voted data.
    validated = result.data if result and request.schema.model else None
    response = request.api.response(body, parse, validated)
    if result and parse and validated is None:
        result = _with_parsed(result, parse.get("parse_as", parse.get(request.api.type_keyword)))
    response._request_id = reply.headers.get("x-request-id") or reply.headers.get("request-id")
    attach(response, result)
    if result or choice.failure == TOOL_CALL:
        return response, None
    return response, f"the response is not scored, and its extraction is None: {unusable}"


def attach(response: Any, result: Extraction[Any] | None) -> None:
    # Where `cached_property` keeps its value: pydantic copies and pickles it, but does not print or dump it.
    if hasattr(response, "model_dump"):
        response.__dict__["extraction"] = result


def _with_parsed(result: Extraction[Any], kind: Any) -> Extraction[Any]:
    """`parse` also takes classes that are not pydantic models, such as dataclasses."""
    if kind is None or isinstance(kind, dict):
        return result
    from pydantic import TypeAdapter

    return replace(result, data=TypeAdapter(kind).validate_json(json.dumps(result.raw)))


def _chosen(draw: Sampler, result: Extraction[Any]) -> tuple[Reply, int, Choice]:
    """The first usable choice, holding the voted data: in a sample's own words, if one gave it all."""
    usable = [
        (reply, position, sample)
        for reply in draw.current
        for position, sample in enumerate(reply.samples)
        if not sample.failure
    ]
    first, place, _ = usable[0]
    voted = json.dumps(result.raw, ensure_ascii=False)
    for reply, position, sample in usable:
        if json.dumps(json.loads(sample.content), ensure_ascii=False) == voted:
            wanted = draw.request.has_logprobs and draw.request.wants_logprobs
            return first, place, _data(draw, reply, position) if wanted else Choice(sample.content)
    return first, place, Choice(voted)


def _first(draw: Sampler) -> tuple[Reply, int, Choice]:
    reply = (draw.current or draw.replies)[0]
    choice = _data(draw, reply, 0)
    if choice.failure and "evidence" not in reply.ask.without:
        choice = choice._replace(text=without_opening(choice.text))
    return reply, 0, choice if draw.request.wants_logprobs else choice._replace(logprobs=None)


def _data(draw: Sampler, reply: Reply, position: int) -> Choice:
    request = draw.request
    choice = request.api.choices(reply.body, request.target)[position]
    return data_of(choice, request.schema, "evidence" not in reply.ask.without)[0]


def _summed(parts: Sequence[Any]) -> Any:
    """Add up counts at any depth. Of anything else, keep the first."""
    given = [part for part in parts if part is not None]
    if given and all(type(part) in (int, float) for part in given):
        return sum(given)
    if given and all(isinstance(part, dict) for part in given):
        keys: Json = {key: None for part in given for key in part}
        return {key: _summed([part.get(key) for part in given]) for key in keys}
    return given[0] if given else None
