import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, Field

from llmconf._schema import compile_schema
from llmconf.providers._choices import decode_choice, sample_of
from llmconf.providers._evidence import envelope, without_envelope
from llmconf.providers._instructions import instructions
from llmconf.providers._json import walk
from llmconf.providers.api import Choice


class Row(BaseModel):
    name: str = Field(description="As printed")
    price: float | None


class Order(BaseModel):
    buyer: str = Field(alias="Buyer")
    items: list[Row]


ORDER = compile_schema(Order)
DATA = '{"Buyer": "Zoë 東京", "items": [{"name": "Tea", "price": 1.50}]}'
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["data", "evidence", "field", "quote", "confidence"]), inner)
    ),
    max_leaves=10,
)


def read(text, schema=ORDER, logprobs=None):
    return sample_of(decode_choice(Choice(text, logprobs), schema, True), schema)


def wrapped(*evidence, data=DATA):
    return f'{{"data": {data}, "evidence": {json.dumps(evidence)}}}'


def spelled(tokens):
    return b"".join(token.encode() if isinstance(token, str) else bytes(token) for token, _ in tokens)


def test_the_envelope_puts_data_first_and_adds_no_union_or_optional():
    enveloped = envelope(Order.model_json_schema())
    assert list(enveloped["properties"]) == enveloped["required"] == ["data", "evidence"]
    assert enveloped["$defs"] == Order.model_json_schema()["$defs"]
    assert "$defs" not in enveloped["properties"]["data"]
    for part in walk(enveloped["properties"]["evidence"]):
        if isinstance(part, dict):
            assert "anyOf" not in part and not isinstance(part.get("type"), list)
            assert list(part.get("properties", ())) == part.get("required", [])


def test_references_into_the_schema_follow_it_into_the_envelope():
    schema = {"properties": {"a": {"type": "number"}, "b": {"$ref": "#/properties/a"}, "next": {"$ref": "#"}}}
    enveloped = envelope(schema)
    assert enveloped["properties"]["data"]["properties"]["next"] == {"$ref": "#/properties/data"}
    assert compile_schema(enveloped).node_at("data.b").kind == "number"
    assert schema["properties"]["b"] == {"$ref": "#/properties/a"}


def test_the_prompt_names_the_fields():
    prompt = instructions(ORDER, True, True)
    assert all(
        line in prompt
        for line in ("- Buyer (text)", "- items[].name (text): As printed", "(number | null)", '"items[0]"')
    )


def test_the_prompt_asks_only_for_what_applies():
    assert "rows" not in instructions(compile_schema(Row), True, True)
    assert instructions(ORDER, False, False) == ""


@pytest.mark.parametrize(
    "text",
    [
        wrapped(),
        DATA,
        f'{{"evidence": [], "data":{DATA}}}',
        f'{{"data": {DATA}}}',
        f"Sure: ```json {DATA}```",
        f"\n```json\n{wrapped()}\n```\n",
        f"Here is the result:\n```\n{DATA}\n```\nAsk if you need more.",
    ],
)
def test_the_content_is_the_exact_text_of_the_data(text):
    sample = read(text)
    assert (sample.content, sample.failure) == (DATA, None)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "Sorry.",
        wrapped()[:-1],
        f"```\n{DATA}\n```\nor\n```\n{DATA}\n```",
        f"{DATA} {DATA}",
        '{"a":' * 100_000,
    ],
    ids=range(6),
)
def test_what_is_not_one_whole_object_is_invalid(text):
    assert read(text).failure == "invalid"


def test_evidence_beside_the_fields_is_taken_out_of_the_data():
    sample = read(DATA[:-1] + ', "evidence": [{"field": "Buyer", "quote": "Zoë", "confidence": 1}]}')
    assert (json.loads(sample.content), sample.quotes) == (json.loads(DATA), {"Buyer": "Zoë"})


@pytest.mark.parametrize("required", [[], ["data", "evidence"]])
def test_a_schema_with_fields_called_data_and_evidence(required):
    inner = {"type": "object", "properties": {"size": {"type": "integer"}}}
    schema = compile_schema(
        {"properties": {"data": inner, "evidence": {"type": "array"}}, "required": required}
    )
    plain = '{"data": {"size": 3}, "evidence": ["photo"]}'
    sample = read(wrapped({"field": "data.size", "quote": "3", "confidence": 0.5}, data=plain), schema)
    assert (sample.content, sample.self_reports) == (plain, {"data.size": 0.5})
    assert read(plain, schema).content == plain


def test_paths_are_tidied_and_bad_scores_dropped():
    entries = [
        {"field": "data.buyer", "quote": "Zoë", "confidence": 95},
        {"field": "items.0", "quote": "Tea 1.50", "confidence": 0.8},
        {"field": "items[]", "quote": "", "confidence": 0},
        {"field": "items[0].price", "quote": 7, "confidence": True},
        {"field": "items[0]", "quote": "again", "confidence": 0.1},
        {"field": "nothing", "quote": "x", "confidence": 1},
        "junk",
    ]
    sample = read(wrapped(*entries))
    assert sample.quotes == {"Buyer": "Zoë", "items[0]": "Tea 1.50"}
    assert sample.self_reports == {"items[0]": 0.8, "items": 0}


@given(st.lists(st.integers(1, 9), min_size=1), st.sampled_from(["{}", " {}\n", "Voilà:\n```json\n{}\n```"]))
def test_tokens_are_clipped_on_bytes_to_spell_the_content(sizes, frame):
    text = frame.format(wrapped({"field": "Buyer", "quote": "東京", "confidence": 1}))
    rest, entries = b"<think>hm</think>" + text.encode() + b"<|end|>", []
    while rest:
        size = sizes[len(entries) % len(sizes)]
        piece, rest = rest[:size], rest[size:]
        entries.append({"token": piece.decode(errors="replace"), "bytes": list(piece), "logprob": -0.5})
    sample = read(text, logprobs=entries)
    assert spelled(sample.logprobs) == DATA.encode()
    assert all(token for token, _ in sample.logprobs)


@pytest.mark.parametrize(
    "entries",
    [
        [],
        [{"token": "other", "logprob": 0}],
        [{"token": DATA, "logprob": None}],
        [{"token": DATA, "logprob": math.nan}],
        [None],
        "x",
    ],
)
def test_unusable_logprobs_are_dropped_and_the_sample_kept(entries):
    sample = read(DATA, logprobs=entries)
    assert (sample.logprobs, sample.failure) == (None, None)


def test_logprobs_are_clamped_even_on_tokens_without_bytes():
    entries = [{"token": DATA[:9], "bytes": None, "logprob": -9999.0}, {"token": DATA[9:], "logprob": 1e-7}]
    assert [logprob for _, logprob in read(DATA, logprobs=entries).logprobs] == [-30, 0]


@given(JSON, JSON, st.integers(0, 200), st.text(max_size=2))
def test_no_reply_breaks_the_reader(value, logprobs, cut, noise):
    whole = json.dumps(value)
    for text in (whole, whole[:cut] + noise + whole[cut:], whole[:cut], wrapped(value)):
        sample = read(text, logprobs=logprobs)
        assert sample.failure or isinstance(json.loads(sample.content), dict)
        assert all(0 <= score <= 1 for score in sample.self_reports.values())
        assert without_envelope(text) in text
