"""Reading each API's replies."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from llmconf._schema import compile_schema
from llmconf.providers._json import put
from llmconf.providers._request import Request
from llmconf.providers.api import Target
from llmconf.providers.reply import SampleRequest
from llmconf.testing import Answer
from llmconf.testing._wire import reply_body
from tests.client.support import CHAT, MESSAGES, RESPONSES, RIGHT, TEXT, Invoice

CONTENT = json.dumps(RIGHT)


def request(way):
    return Request.for_extract(way.api, compile_schema(Invoice), TEXT, "m")


def sample(way, body):
    return request(way).read(body, SampleRequest()).samples[0]


def message(text, **more):
    return {"type": "message", "content": [{"type": "output_text", "text": text}]} | more


@pytest.mark.parametrize(
    ("reason", "failure"),
    [
        ("end_turn", None),
        ("stop_sequence", None),
        ("max_tokens", "cut off"),
        ("pause_turn", "cut off"),
        ("model_context_window_exceeded", "cut off"),
        ("refusal", "refused"),
        ("schema_enforcement_failed", "invalid"),
    ],
)
def test_anthropics_stop_reasons_with_thinking_first(reason, failure):
    content = [{"type": "thinking", "thinking": "{}"}, {"type": "text", "text": CONTENT}]
    read = sample(MESSAGES, {"content": content, "stop_reason": reason})
    assert (read.content, read.failure) == (CONTENT, failure)


def test_responses_reads_only_the_final_answer():
    output = [
        {"type": "reasoning"},
        message("Let me see.", phase="commentary"),
        message(CONTENT, phase="final_answer"),
    ]
    assert sample(RESPONSES, {"output": output}).content == CONTENT
    assert request(RESPONSES).read({"output": [], "status": "failed"}, SampleRequest()) is None


def test_an_enum_in_another_case_is_returned_as_the_schema_spells_it():
    schema = {
        "type": "object",
        "properties": {"kind": {"enum": ["Invoice", "Receipt"]}},
        "required": ["kind"],
    }
    response = MESSAGES.create(MESSAGES.wrap({"kind": "invoice"})[0], **MESSAGES.format(schema))
    assert json.loads(MESSAGES.content(response)) == {"kind": "Invoice"}


def key_paths(value, keys=()):
    yield keys
    children = (
        value.items() if isinstance(value, dict) else enumerate(value[:2]) if isinstance(value, list) else ()
    )
    for key, child in children:
        yield from key_paths(child, (*keys, key))


@pytest.mark.parametrize("way", [CHAT, RESPONSES, MESSAGES], ids=lambda way: way.name)
@given(junk=st.sampled_from([None, 0, -1, 1e99, True, "", "x", [], [None], [[]], {}, {"a": 1}]))
def test_junk_at_any_level_of_a_reply_is_survived(way, junk):
    planned = request(way)
    body = reply_body(way.api, planned.body(SampleRequest()), [Answer(RIGHT)])
    for keys in key_paths(body):
        reply = planned.read(put(body, keys, junk), SampleRequest())
        assert reply is None or len(reply.samples) == 1


@pytest.mark.parametrize(
    ("name", "way", "tool"),
    [
        ("anthropic_native_output", MESSAGES, None),
        ("anthropic_native_output_decimal", MESSAGES, None),
        ("anthropic_output_with_thinking", MESSAGES, None),
        ("anthropic_prompted_json", MESSAGES, None),
        ("anthropic_tool_output", MESSAGES, "final_result"),
        ("openai_chat_native_output", CHAT, None),
        ("openai_chat_structured_logprobs", CHAT, None),
        ("openai_responses_native_output", RESPONSES, None),
    ],
)
def test_real_replies(shared, name, way, tool):
    recorded = json.loads((shared / "samples" / "wire" / f"{name}.json").read_text())
    *turns, last = [turn["response"] for turn in recorded.get("interactions", [{"response": recorded}])]
    planned = Request(way.api, {}, Target((), tool, bool(tool)), compile_schema(Invoice), None)
    assert all(planned.read(turn, SampleRequest()).samples[0].failure == "called a tool" for turn in turns)
    reply = planned.read(last, SampleRequest())
    [read] = reply.samples
    assert read.failure is None and json.loads(read.content)
    assert reply.usage.input_tokens and reply.usage.output_tokens and reply.usage.cost > 0
    if "logprobs" in name:
        assert "".join(token for token, _ in read.logprobs) == read.content
