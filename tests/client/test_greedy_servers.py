"""Servers whose default temperature is 0, and servers that only look like one."""

import json

import httpx2
import pytest

import llmconf
from llmconf._client import greedy
from llmconf.providers import _request
from llmconf.providers._instructions import instructions
from llmconf.testing import Answer, Cassette, FakeProvider, Fault
from llmconf.testing._wire import reply_body
from tests.client.support import CHAT, LOCAL, MESSAGES, RIGHT, WRONG, Invoice, awaited, codes, ways

UNSURE = Answer(WRONG, probabilities={"total": 0.55})
GREEDY = (UNSURE, *[lambda body: RIGHT if body.get("temperature") else UNSURE] * 4)


def agreement(result):
    return result.fields["total"].signals.agreement


@ways()
def test_the_samples_of_a_greedy_server_really_vary(way):
    client, fake = way.wrap_at(LOCAL, *GREEDY)
    first = way.parse(client).extraction
    assert (first.raw, agreement(first), first.samples_drawn) == (RIGHT, 0.8, 5)
    assert first.usage.requests == len(fake.requests)
    fake.requests.clear()
    second = way.parse(client).extraction
    assert (second.fields, second.calibration) == (first.fields, first.calibration)
    assert [body.get("n", 1) for body in fake.requests if "temperature" not in body] == [1]
    assert sum(body.get("n", 1) for body in fake.requests) == 5
    assert codes(second) == ([] if way.name == "messages" else ["identical_samples"])


def test_auto_does_not_stop_on_two_copies():
    assert CHAT.extract(CHAT.wrap_at(LOCAL, *GREEDY, n_samples="auto")[0]).raw == RIGHT


def test_replies_that_were_drawn_again_are_not_paid_for_a_third_time():
    client, fake = CHAT.wrap_at(LOCAL, *GREEDY)
    plan, kept = client.plan(Invoice, "Total 27.80", model="m"), []
    drawn = awaited(client.draw(plan, on_reply=kept.append))
    assert llmconf.wrap(client).draw(plan, paid=kept).fields == drawn.fields
    assert len(fake.requests) == 2


@ways()
@pytest.mark.parametrize("message", ["temperature is not supported", "Bad request."])
def test_copies_are_no_agreement_where_the_temperature_is_refused(way, message):
    client, fake = way.wrap_at(LOCAL, lambda body: Fault(400, message) if "temperature" in body else UNSURE)
    for _ in range(2):
        result = way.parse(client).extraction
        assert (agreement(result), codes(result)) == (None, ["no_agreement"])
    fake.script(RIGHT, RIGHT, WRONG, RIGHT, RIGHT)
    result = way.parse(client).extraction
    assert (agreement(result), codes(result)) == (0.8, [])


def test_a_server_that_has_been_seen_to_sample_is_sent_no_temperature():
    client, fake = CHAT.wrap_at(LOCAL, RIGHT, WRONG)
    CHAT.parse(client)
    fake.script(UNSURE)
    assert agreement(CHAT.parse(client).extraction) == 1
    assert [body.get("temperature") for body in fake.requests] == [None, None]


def without_logprobs(body):
    answers = [Answer(RIGHT)] * body.get("n", 1)
    return httpx2.Response(200, json=reply_body(CHAT.api, body | {"logprobs": False}, answers))


@pytest.mark.parametrize(
    ("url", "sample", "options", "requests"),
    [
        (None, UNSURE, {}, 1),
        (LOCAL, UNSURE, {"temperature": 0.5}, 1),
        (LOCAL, RIGHT, {}, 1),
        (LOCAL, without_logprobs, {"model": "gpt-5.5"}, 1),
        (LOCAL, without_logprobs, {"model": "gpt-oss-20b"}, 2),
    ],
)
def test_identical_samples_are_drawn_again_only_if_nothing_explains_them(url, sample, options, requests):
    client, fake = CHAT.wrap_at(url, sample)
    assert agreement(CHAT.parse(client, **options).extraction) == 1
    assert len(fake.requests) == requests


def test_claude_behind_a_gateway_is_sent_no_temperature():
    client, fake = MESSAGES.wrap_at(LOCAL, RIGHT)
    assert agreement(MESSAGES.parse(client, model="claude-sonnet-5-6").extraction) == 1
    assert "temperature" not in json.dumps(fake.requests)


@ways()
def test_a_cassette_of_the_first_releases_requests_still_replays(way, tmp_path, monkeypatch):
    class Priced(Invoice):
        currency: str = "EUR"

    def two_results(cassette):
        client = llmconf.wrap(way.plain(cassette, base_url=LOCAL, api_key="none"))
        return [way.extract(client, Priced) for _ in range(2)]

    path = tmp_path / "replies.jsonl"
    with monkeypatch.context() as first_release:
        first_release.setattr(greedy, "looks_greedy", lambda replies: False)
        first_release.setattr(greedy, "should_state_temperature", lambda request: False)
        first_release.setattr(_request, "instructions", lambda *arguments: instructions(*arguments[:3]))
        recorded = two_results(Cassette(path, record=True, transport=FakeProvider(UNSURE)))
    cassette = Cassette(path)
    for before, now in zip(recorded, two_results(cassette), strict=True):
        assert (now.fields, now.warnings, now.calibration) == (before.fields, [], before.calibration)
    assert cassette.misses == []
