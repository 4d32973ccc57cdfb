"""Servers that refuse a part of the request with an error that does not say which."""

import itertools
import json

import pytest

from llmconf.testing import Answer, Fault
from tests.client.support import CHAT, LOCAL, RIGHT, WRONG, codes, ways

VAGUE = Fault(400, "Provider returned error")
UNSURE = Answer(RIGHT, probabilities={"total": 0.55})
HAS = {
    "n": lambda body: body.get("n", 1) > 1,
    "logprobs": lambda body: "logprobs" in json.dumps(body),
    "temperature": lambda body: bool(body.get("temperature")),
    "evidence": lambda body: "quote" in json.dumps(body),
}
REFUSED = [*itertools.combinations(HAS, 1), *itertools.combinations(HAS, 2)]


def server(refuses, is_greedy):
    """Return a script whose answers vary, unless the request leaves it to a greedy default or asks for 0."""
    varied = itertools.cycle([UNSURE, UNSURE, WRONG])

    def answer(body):
        if refuses(body):
            return VAGUE
        return next(varied) if body.get("temperature", 0 if is_greedy else 1) else UNSURE

    return answer


@ways()
@pytest.mark.parametrize("refused", REFUSED, ids="+".join)
@pytest.mark.parametrize("decoding", ["sampling", "greedy server", "greedy caller"])
def test_every_call_gets_the_samples_that_the_server_can_give(way, refused, decoding):
    script = server(lambda body: any(HAS[name](body) for name in refused), decoding == "greedy server")
    client, fake = way.wrap_at(LOCAL, script)
    options = {}
    if decoding == "greedy caller":
        options = {"extra_body": {"temperature": 0}} if way.name == "messages" else {"temperature": 0}
    cannot_vary = "temperature" in refused and decoding != "sampling"
    for _ in range(4):
        fake.requests.clear()
        result = way.parse(client, **options).extraction
        assert result.samples_valid == (1 if cannot_vary else 5)
        assert ("no_agreement" in codes(result)) == cannot_vary
        assert "requests_failed" not in codes(result)
    # By the last call, the refusal is remembered.
    assert not any(HAS[name](body) for name in refused for body in fake.requests)


@ways()
@pytest.mark.parametrize("is_greedy", [False, True])
def test_extract_asks_in_the_prompt_if_no_output_format_is_taken(way, is_greedy):
    client, fake = way.wrap_at(LOCAL, server(way.schema_sent, is_greedy))
    for _ in range(4):
        fake.requests.clear()
        result = way.extract(client)
        assert result.samples_valid == 5
    assert not any(map(way.schema_sent, fake.requests))


@ways()
def test_the_callers_own_output_format_is_their_error(way):
    client, _ = way.wrap_at(LOCAL, server(way.schema_sent, is_greedy=True))
    with pytest.raises(way.sdk.BadRequestError):
        way.parse(client)


@ways("chat")
def test_one_sample_that_worked_says_nothing_of_n(way):
    client, _ = way.wrap_at(LOCAL, server(HAS["n"], is_greedy=False))
    assert [way.parse(client, n_samples=n).extraction.samples_valid for n in (1, 5, 5)] == [1, 5, 5]


def test_n_is_not_blamed_for_a_refused_temperature():
    client, fake = CHAT.wrap_at(LOCAL, server(HAS["temperature"], is_greedy=False))
    assert codes(CHAT.parse(client, temperature=0).extraction) == ["no_agreement"]
    assert codes(CHAT.parse(client).extraction) == []
    assert fake.requests[-1]["n"] == 5


@ways("responses", "messages")
def test_one_refusal_is_not_blamed_on_a_temperature_that_other_requests_had(way):
    warm_requests = itertools.count()
    script = server(lambda body: HAS["temperature"](body) and next(warm_requests) == 0, is_greedy=True)
    client, _ = way.wrap_at(LOCAL, script)
    assert [way.parse(client).extraction.samples_valid for _ in range(2)] == [4, 5]
