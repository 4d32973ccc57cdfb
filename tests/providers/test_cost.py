"""Prompt caching and prices."""

import json

import pytest

from llmconf._schema import compile_schema
from llmconf.providers._pricing import Server, price
from llmconf.providers._request import Request
from llmconf.providers.api import Tokens
from llmconf.providers.reply import SampleRequest
from llmconf.testing import Fault
from tests.client.support import CHAT, LONG_TEXT, MESSAGES, RESPONSES, RIGHT, TEXT, Invoice, said, ways

MARK = {"cache_control": {"type": "ephemeral"}}


def marked(fake):
    return ["cache" in json.dumps(body) for body in fake.requests]


def waves(client, way, **options):
    """How many requests go out together, round by round."""
    draw, sender = client._start(
        client.plan(Invoice, options.pop("words"), model=options.pop("model", "m"), api=way.name)
    )
    sizes = []
    while asks := draw.next_requests():
        sizes.append(len(asks))
        for ask in asks:
            with sender.sending(ask) as arguments:
                draw.answered(sender.read(ask, sender.create(**arguments)))
    return sizes


@pytest.mark.parametrize("way", [RESPONSES, MESSAGES])
def test_a_long_input_goes_alone_first_and_a_short_one_does_not_wait(way):
    client, fake = way.wrap(RIGHT)
    assert waves(client, way, words=TEXT) == [5]
    assert waves(client, way, words=LONG_TEXT) == [1, 4]
    assert marked(fake) == [False] * 5 + [True] * 5
    assert (
        len({json.dumps({k: v for k, v in body.items() if k != "store"}) for body in fake.requests[5:]}) == 1
    )


def test_the_minimum_depends_on_the_model():
    client, _ = MESSAGES.wrap(RIGHT)
    assert waves(client, MESSAGES, words=LONG_TEXT[:8000], model="claude-sonnet-4-6") == [1, 4]
    assert waves(client, MESSAGES, words=LONG_TEXT[:8000], model="claude-haiku-4-5") == [5]


@pytest.mark.parametrize(("way", "n_samples"), [(MESSAGES, 1), (MESSAGES, "auto"), (CHAT, 5)])
def test_nothing_is_written_to_the_cache_that_may_not_be_read(way, n_samples):
    client, fake = way.wrap(RIGHT, n_samples=n_samples)
    way.parse(client, words=LONG_TEXT)
    assert not any(marked(fake))


def test_an_entry_that_has_lapsed_is_not_written_again(monkeypatch):
    monkeypatch.setattr("llmconf._client.sampler._CACHE_LIFE", 0)
    client, fake = MESSAGES.wrap(RIGHT)
    MESSAGES.parse(client, words=LONG_TEXT)
    assert marked(fake) == [True] + [False] * 4


def test_the_callers_own_cache_settings_stand():
    client, fake = MESSAGES.wrap(RIGHT)
    MESSAGES.parse(client, words=LONG_TEXT, system=[{"type": "text", "text": "Hi"} | MARK] * 4)
    assert all(json.dumps(body).count("cache_control") == 4 for body in fake.requests)
    client, fake = RESPONSES.wrap(RIGHT)
    RESPONSES.parse(client, words=LONG_TEXT, prompt_cache_key="mine")
    assert {body["prompt_cache_key"] for body in fake.requests} == {"mine"}


@ways("responses", "messages")
def test_a_server_that_refuses_caching_still_works(way):
    fault = Fault(400, "Extra inputs are not permitted: cache_control, prompt_cache_key")
    client, fake = way.wrap(lambda body: fault if "cache" in json.dumps(body) else RIGHT)
    results = [way.parse(client, words=LONG_TEXT).extraction for _ in range(2)]
    assert marked(fake) == [True] + [False] * 10
    assert "caching" in said(results[1])


def usage(way, model, counts, **options):
    request = Request.for_extract(way.api, compile_schema(Invoice), TEXT, "deployment")
    body = {"model": model, "usage": counts, "content": [], "choices": [{}]}
    return request.read(body, SampleRequest(), **options).usage


def test_anthropics_cached_tokens_are_added_to_its_input_and_priced():
    counts = {
        "input_tokens": 100,
        "cache_read_input_tokens": 2000,
        "cache_creation_input_tokens": 1000,
        "output_tokens": 50,
    }
    read = usage(MESSAGES, "claude-sonnet-4-5", counts)
    assert (read.input_tokens, read.cached_tokens, read.output_tokens) == (3100, 2000, 50)
    # Dollars a million: 3 in, 0.30 read, 3.75 written, 15 out.
    assert read.cost == pytest.approx((100 * 3 + 2000 * 0.3 + 1000 * 3.75 + 50 * 15) / 1e6)
    assert usage(MESSAGES, "claude-sonnet-4-5", counts, batch=True).cost == pytest.approx(read.cost / 2)


def test_openais_cached_tokens_are_part_of_its_input():
    counts = {
        "prompt_tokens": 3000,
        "completion_tokens": 50,
        "prompt_tokens_details": {"cached_tokens": 2000},
    }
    assert usage(CHAT, "gpt-5.4", counts).cost == pytest.approx((1000 * 2.5 + 2000 * 0.25 + 50 * 15) / 1e6)


def test_an_unknown_cost_is_none_and_never_zero():
    assert usage(CHAT, "home-made", {"prompt_tokens": 5}).cost is None
    assert usage(CHAT, "gpt-5.4", None).cost is None
    assert price(Tokens(1000, 10), "gpt-5.4", "openai", Server("proxy.test", "http://proxy.test/v1")) > 0
