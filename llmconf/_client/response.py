"""Build the SDK's own response from the replies and their vote."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from llmconf._client.sampler import Sampler
from llmconf._sample import Failure
from llmconf.errors import NoUsableSample
from llmconf.notes import Note, WarningCode
from llmconf.providers._evidence import without_envelope
from llmconf.providers._json import Json
from llmconf.providers._request import Request
from llmconf.providers.api import Api, Capability, Choice, Tokens
from llmconf.providers.reply import Reply
from llmconf.result import Extraction


class Response(NamedTuple):
    sdk_object: Any
    warning: Note | None = None


def scored_response(sampler: Sampler, extraction: Extraction[Any], others: Sequence[Reply]) -> Response:
    """Return the first model's first usable reply, with the voted data, the extraction and all the usage."""
    plan, request = sampler.plan, sampler.request
    reply, position = _first_usable(sampler.current)
    choice = _voted_choice(sampler.current, request, extraction.raw)
    # The caller's validators have run on the voted data, and the SDK must not run them again.
    validated = extraction.data if request.schema.model else None
    response = _sdk_object(sampler, reply, position, choice, validated, others)
    if plan.called_parse and validated is None:
        extraction = _with_data_as(request.api.parse_class(plan.arguments.params), extraction)
    attach(response, extraction)
    return Response(response)


def unscored_response(sampler: Sampler, error: NoUsableSample) -> Response:
    """Return what the plain call would have returned, or raise what it would have raised."""
    if sampler.plan.called_parse and isinstance(error.__cause__, Exception):
        # This is the validator's own error. Letting the SDK parse the reply would run the validator again.
        if error.extraction_id:
            error.__cause__.add_note(f"llmconf queued extraction {error.extraction_id} for review")
            vars(error.__cause__)["extraction_id"] = error.extraction_id
        raise error.__cause__
    reply = (sampler.current or sampler.replies)[0]
    choice = reply.choices[0].choice
    if choice.failure and Capability.EVIDENCE not in reply.sample_request.without:
        choice = choice._replace(text=without_envelope(choice.text))
    if not sampler.request.caller_wants_logprobs:
        choice = choice._replace(logprobs=None)
    response = _sdk_object(sampler, reply, 0, choice, None)
    attach(response, None)
    if choice.failure == Failure.TOOL_CALL:
        # A turn of a tool loop is an ordinary reply, and needs no warning.
        return Response(response)
    text = f"the response is not scored, and its extraction is None: {error}"
    return Response(response, Note(WarningCode.NOT_SCORED, text))


def attach(response: Any, extraction: Extraction[Any] | None) -> None:
    # Where `cached_property` keeps its value: pydantic copies and pickles it, but does not print or dump it.
    if hasattr(response, "model_dump"):
        response.__dict__["extraction"] = extraction


def _first_usable(replies: Sequence[Reply]) -> tuple[Reply, int]:
    return next(
        (reply, position)
        for reply in replies
        for position, sample in enumerate(reply.samples)
        if not sample.failure
    )


def _voted_choice(replies: Sequence[Reply], request: Request, voted: Any) -> Choice:
    """Return the voted data as a sample spelled it, with its logprobs, if one sample gave all of it."""
    voted_text = json.dumps(voted, ensure_ascii=False)
    with_logprobs = request.can_have_logprobs and request.caller_wants_logprobs
    for reply in replies:
        for decoded in reply.choices:
            # Texts are compared because `==` takes 1, 1.0 and True for the same value.
            if json.dumps(decoded.data, ensure_ascii=False) == voted_text:
                return decoded.choice if with_logprobs else Choice(decoded.choice.text)
    return Choice(voted_text)


def _sdk_object(
    sampler: Sampler,
    reply: Reply,
    position: int,
    choice: Choice,
    validated: Any,
    others: Sequence[Reply] = (),
) -> Any:
    plan, request = sampler.plan, sampler.request
    body = dict(request.api.with_content(reply.body, position, request.target, choice))
    # What the reply repeats of the request is the caller's own, without the request for evidence.
    for key in request.api.echoed:
        if body.get(key):
            body[key] = request.params.get(key)
    usages = [paid.body["usage"] for paid in sampler.replies if isinstance(paid.body.get("usage"), dict)]
    if usages:
        body["usage"] = _summed([*usages, *(_usage_on(request.api, other) for other in others)])
    response = request.api.response(body, plan.arguments.params if plan.called_parse else None, validated)
    response._request_id = reply.headers.get("x-request-id") or reply.headers.get("request-id")
    return response


def _usage_on(api: Api, other: Reply) -> Json:
    """Return another model's usage as this API would state it."""
    usage = other.usage
    return api.usage(Tokens(usage.input_tokens, usage.output_tokens, usage.cached_tokens))


def _with_data_as(output_class: Any, extraction: Extraction[Any]) -> Extraction[Any]:
    """`parse` also takes classes that are not pydantic models, such as dataclasses."""
    if output_class is None:
        return extraction
    return replace(extraction, data=TypeAdapter(output_class).validate_json(json.dumps(extraction.raw)))


def _summed(values: Sequence[Any]) -> Any:
    """Add up counts at any depth. Of anything else, keep the first."""
    present = [value for value in values if value is not None]
    if not present:
        return None
    types = set(map(type, present))
    if types <= {int, float}:
        return sum(present)
    return _summed_by_key(present) if types == {dict} else present[0]


def _summed_by_key(usages: Sequence[Json]) -> Json:
    keys = dict.fromkeys(key for usage in usages for key in usage)
    return {key: _summed([usage.get(key) for usage in usages]) for key in keys}
