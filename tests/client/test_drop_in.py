import copy
import inspect
import json
import pickle
import uuid
from typing import Annotated

import httpx2
import openai
import pydantic
import pytest
from pydantic import BaseModel, Field, field_validator

import llmconf
from llmconf.errors import LimitError, SchemaError
from llmconf.testing import Answer, FakeProvider
from llmconf.testing._wire import reply_body
from tests.client.support import (
    CHAT,
    MESSAGES,
    RESPONSES,
    RIGHT,
    SCHEMA,
    TEXT,
    WRONG,
    Invoice,
    awaited,
    codes,
    user,
    ways,
)


@ways()
def test_parse_returns_the_sdks_type_holding_the_vote(way):
    client, fake = way.wrap(WRONG, RIGHT, RIGHT, RIGHT, RIGHT)
    response = way.parse(client)
    result = response.extraction
    assert len(fake.requests) == way.requests
    assert type(response) is type(way.parse(way.plain(fake)))
    assert way.parsed(response) is result.data
    assert result.data == Invoice(**RIGHT)
    assert json.loads(way.content(response)) == RIGHT
    assert result.fields["total"].signals.agreement == 0.8
    assert result.warnings == []


@ways()
def test_all_signals_come_back(way):
    client, _ = way.wrap(Answer(RIGHT, {"total": 0.5}, {"total": "Total 27.80"}, {"total": 0.7}))
    signals = way.extract(client).fields["total"].signals
    assert (signals.agreement, signals.citation, signals.grounding) == (1, 1, 1)
    assert signals.self_report == pytest.approx(0.7)
    assert signals.token_probability == (None if way.name == "messages" else pytest.approx(0.5))


@ways()
def test_create_takes_a_json_schema(way):
    client, _ = way.wrap(WRONG, RIGHT, RIGHT)
    response = way.create(client, **way.format(), n_samples=3)
    assert json.loads(way.content(response)) == response.extraction.data == RIGHT


@ways()
def test_create_takes_one_forced_tool(way):
    client, _ = way.wrap(WRONG, RIGHT, RIGHT)
    response = way.create(client, **way.tool(), n_samples=3)
    assert way.arguments(response) == response.extraction.data == RIGHT
    assert response.extraction.fields["total"].signals.self_report == pytest.approx(0.9)


@pytest.mark.parametrize("way", [CHAT, RESPONSES])
def test_parse_with_a_forced_pydantic_tool(way):
    client, _ = way.wrap(RIGHT)
    tools = iter([openai.pydantic_function_tool(Invoice)])
    response = way.start(client, "parse", tools=tools, tool_choice="required")
    call = response.choices[0].message.tool_calls[0].function if way is CHAT else response.output[0]
    assert call.parsed_arguments == response.extraction.data == Invoice(**RIGHT)


@ways()
def test_a_vote_that_no_sample_gave_whole(way):
    class Numbered(Invoice):
        number: str

    right = RIGHT | {"number": "A17"}
    samples = [right | mistake for mistake in ({"vendor": "Larkham"}, {"total": 21.8}, {"number": "A11"})]
    response = way.parse(way.wrap(*samples, n_samples=3)[0], Numbered)
    assert json.loads(way.content(response)) == right == way.parsed(response).model_dump()


@pytest.mark.filterwarnings("ignore:Pydantic serializer")
@ways()
def test_the_extraction_stays_out_of_repr_and_dumps(way):
    response = way.create(way.wrap(RIGHT)[0], **way.format())
    assert not any(
        "extraction" in str(shown).lower()
        for shown in (repr(response), response, response.model_dump(), response.to_json())
    )
    assert "evidence" not in response.to_json()


@ways()
def test_the_extraction_survives_copying_the_response(way):
    response = way.create(way.wrap(RIGHT)[0], **way.format())
    for duplicate in (copy.deepcopy(response), response.model_copy(), pickle.loads(pickle.dumps(response))):
        assert duplicate.extraction.data == RIGHT


@ways("responses", "messages")
def test_usage_sums_all_samples(way):
    client, _ = way.wrap(RIGHT)
    one, five = way.parse(client, n_samples=1), way.parse(client)
    assert five.usage.output_tokens == 5 * one.usage.output_tokens == five.extraction.usage.output_tokens
    assert five.usage.input_tokens == 5 * one.usage.input_tokens == five.extraction.usage.input_tokens


@ways()
def test_validators_shape_the_data_once(way):
    class Stamped(Invoice):
        stamp: uuid.UUID = Field(default_factory=uuid.uuid4)

        @field_validator("total")
        @classmethod
        def in_cents(cls, total):
            return round(total * 100)

    response = way.parse(way.wrap(RIGHT)[0], Stamped)
    assert way.parsed(response) == response.extraction.data
    assert way.parsed(response).total == 2780


@ways()
def test_parse_takes_a_dataclass(way):
    @pydantic.dataclasses.dataclass
    class Bill:
        vendor: str
        total: float

    response = way.parse(way.wrap(RIGHT)[0], Bill)
    assert way.parsed(response) == response.extraction.data == Bill(**RIGHT)


@ways()
def test_without_evidence_the_prompt_and_schema_are_the_callers(way):
    client, fake = way.wrap(RIGHT, evidence=False)
    result = way.parse(client).extraction
    way.parse(way.plain(fake))
    ours, plain = fake.requests[0], fake.requests[-1]
    assert all(ours.get(key) == plain.get(key) for key in way.api.prompt_keys)
    assert way.schema_sent(ours) == way.schema_sent(plain)
    assert result.fields["total"].signals.self_report is None


@ways()
def test_keywords_never_reach_the_provider_and_arguments_are_not_changed(way):
    class Marked(BaseModel):
        vendor: Annotated[str, llmconf.Match("alnum")]
        total: float

    client, fake = way.wrap(RIGHT)
    keywords = {
        "document": TEXT,
        "document_id": "a17",
        "doc_class": "Bills",
        "prompt_version": "v2",
        "n_samples": 2,
    }
    arguments = way.format(Marked.model_json_schema()) | {
        way.api.prompt_keys[-1]: user(TEXT),
        "extra_body": {"a": 1},
    }
    before = copy.deepcopy(arguments)
    result = way.create(client, **arguments, **keywords).extraction
    way.parse(client, Marked, **keywords)
    way.extract(client, Marked)
    assert not hasattr(way.create(client, **keywords), "extraction")
    assert (result.document_id, result.doc_class, result.samples_drawn) == ("a17", "Bills", 2)
    assert arguments == before
    assert fake.requests[0]["a"] == 1
    assert not any(
        word in json.dumps(fake.requests) for word in ("x-match", "a17", "Bills", "v2", "n_samples")
    )


def test_the_class_is_named_after_the_schema():
    client, _ = CHAT.wrap(RIGHT)
    untitled = {key: value for key, value in SCHEMA.items() if key != "title"}
    assert CHAT.create(client, **CHAT.format()).extraction.doc_class == "Invoice"
    assert CHAT.create(client, **CHAT.format(untitled)).extraction.doc_class == "invoice"


def test_messages_may_be_lazy_and_hold_earlier_replies():
    client, fake = CHAT.wrap(RIGHT)
    earlier = CHAT.parse(client).choices[0].message
    messages = iter([{"role": "system", "content": "Be exact."}, *user("Hello"), earlier, *user(TEXT)])
    result = CHAT.parse(client, messages=messages, temperature=0, seed=openai.omit).extraction
    assert result.text == TEXT
    for body in fake.requests[1:]:
        assert [message["role"] for message in body["messages"]] == ["system", "user", "assistant", "user"]
        assert body["messages"][0]["content"].startswith("Be exact.\n\n")
        assert json.loads(body["messages"][2]["content"]) == RIGHT


def test_with_an_image_the_text_signals_are_null():
    client, _ = CHAT.wrap(RIGHT)
    results = [
        CHAT.parse(
            client,
            words=[
                {"type": "text", "text": "Read this."},
                {"type": "image_url", "image_url": {"url": url}},
            ],
        ).extraction
        for url in ("data:image/png;base64,AA", "data:image/png;base64,BB")
    ]
    signals = results[0].fields["total"].signals
    assert (signals.agreement, signals.grounding, signals.citation) == (1, None, None)
    assert results[0].document_id != results[1].document_id


def test_logprobs_that_the_caller_asked_for_spell_the_content():
    client, _ = CHAT.wrap(RIGHT)
    assert CHAT.parse(client).choices[0].logprobs is None
    choice = CHAT.parse(client, logprobs=True).choices[0]
    assert "".join(entry.token for entry in choice.logprobs.content) == choice.message.content


@ways()
def test_copies_stay_wrapped_and_the_rest_is_the_original(way):
    fake = FakeProvider(RIGHT)
    plain = way.plain(fake)
    client = llmconf.wrap(plain, n_samples=2)
    assert client.unwrapped is plain
    assert client.models is plain.models
    for duplicate in (
        client.with_options(timeout=9),
        client.copy(timeout=9),
        llmconf.wrap(client, n_samples=2),
    ):
        assert way.parse(duplicate).extraction.samples_drawn == 2
    assert not plain.is_closed()


@ways("chat", "messages")
def test_create_is_a_coroutine_function_only_on_an_async_client(way):
    client, _ = way.wrap(RIGHT)
    assert inspect.iscoroutinefunction(way.resource(client).create) == way.is_async


@ways()
def test_leaving_a_with_block_closes_the_original(way):
    plain = way.plain(FakeProvider(RIGHT))
    client = llmconf.wrap(plain)

    async def enter():
        async with client as inside:
            return inside

    if way.is_async:
        assert awaited(enter()) is client
    else:
        with client as inside:
            assert inside is client
    assert plain.is_closed()


def test_a_rotated_key_is_used():
    keys = []

    class Watching(FakeProvider):
        def handle_request(self, request):
            keys.append(request.headers["authorization"])
            return super().handle_request(request)

    client = llmconf.wrap(Watching(RIGHT).openai(api_key="first"))
    CHAT.parse(client)
    client.api_key = "second"
    CHAT.parse(client)
    client.unwrapped.api_key = "third"
    CHAT.parse(client)
    assert keys == ["Bearer first", "Bearer second", "Bearer third"]


@pytest.mark.parametrize(
    ("way", "options"),
    [
        (RESPONSES, {"conversation": "conv_1"}),
        (RESPONSES, {"previous_response_id": "resp_1"}),
        (RESPONSES, {"tools": [{"type": "web_search"}]}),
        (CHAT, {"web_search_options": {}}),
        (MESSAGES, {"tools": [{"type": "web_search_20250305", "name": "web_search"}]}),
    ],
)
def test_a_call_that_must_not_be_repeated_runs_once_as_written(way, options):
    client, fake = way.wrap(RIGHT)
    with pytest.warns(llmconf.LlmconfWarning, match="must not be repeated") as caught:
        result = way.create(client, **way.format(), **options).extraction
    way.create(client.unwrapped, **way.format(), **options)
    assert caught[0].filename.endswith("support.py")
    assert caught[0].message.args[0].code == "no_agreement"
    assert "no_agreement" in codes(result)
    assert fake.requests == [fake.requests[-1]] * 2
    assert result.fields["total"].signals.agreement is None


@pytest.mark.parametrize(
    ("way", "options"),
    [
        (CHAT, {"stream": True}),
        (CHAT, {"n": 3}),
        (RESPONSES, {"background": True}),
        (MESSAGES, {"stream": True}),
    ],
)
def test_a_call_that_cannot_be_scored_runs_once_as_written(way, options):
    client, fake = way.wrap(RIGHT)
    with pytest.warns(llmconf.LlmconfWarning, match="not scored") as caught:
        way.create(client, **way.format(SCHEMA | {"x-match": "exact"}), **options, document=TEXT)
    assert caught[0].message.args[0].code == "not_scored"
    way.create(client.unwrapped, **way.format(), **options)
    assert fake.requests == [fake.requests[-1]] * 2


def test_the_stream_helper_warns_and_takes_the_keywords():
    client, _ = CHAT.wrap(RIGHT)
    with pytest.warns(llmconf.LlmconfWarning, match="streaming"):
        CHAT.start(client, "stream", response_format=Invoice, document=TEXT)


def test_an_unsupported_schema_fails_extract_but_not_a_call_that_worked_before():
    client, fake = MESSAGES.wrap([RIGHT])
    with pytest.raises(SchemaError, match="must be an object"):
        MESSAGES.extract(client, {"type": "array", "items": SCHEMA})
    with pytest.warns(llmconf.LlmconfWarning, match="must be an object"):
        response = MESSAGES.parse(client, list[Invoice])
    assert (response.parsed_output, response.extraction) == ([Invoice(**RIGHT)], None)
    assert len(fake.requests) == 1


def test_bad_input_is_refused_before_anything_is_paid():
    client, fake = CHAT.wrap(RIGHT)
    with pytest.raises(LimitError):
        CHAT.parse(client, words="x" * 5_000_001)
    for options in (
        {"n_samples": 0},
        {"words": " "},
        {"words": b"x"},
        {"model": ""},
        {"api": "messages"},
        {"n": 2},
    ):
        with pytest.raises(llmconf.InputError):
            CHAT.extract(client, **options)
    with pytest.raises(TypeError, match="temprature"):
        CHAT.parse(client, temprature=0)
    assert fake.requests == []


def test_wrap_refuses_a_bad_client_or_option():
    fake = FakeProvider(RIGHT)
    with pytest.raises(llmconf.InputError):
        llmconf.wrap(object())
    for options in ({"max_concurrency": 0}, {"n_samples": "five"}):
        with pytest.raises(llmconf.InputError):
            llmconf.wrap(fake.openai(), **options)
    for name in ("n_sample", "document_id"):
        with pytest.raises(TypeError, match=f"unexpected keyword argument '{name}'"):
            llmconf.wrap(fake.openai(), **{name: 3})
    assert fake.requests == []


def test_a_response_repeats_the_callers_own_request():
    def echoing(body):
        reply = reply_body(RESPONSES.api, body, [Answer(RIGHT)])
        return httpx2.Response(200, json=reply | {"instructions": body["instructions"], "text": body["text"]})

    response = RESPONSES.create(RESPONSES.wrap(echoing)[0], **RESPONSES.format(), instructions="Read.")
    assert response.instructions == "Read."
    assert "evidence" not in response.to_json()
