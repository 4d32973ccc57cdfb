"""Models and servers that refuse or ignore a part of the request."""

import json

import httpx2
import openai
import pytest

from llmconf.testing import Answer, Fault
from llmconf.testing._wire import reply_body
from tests.client.support import CHAT, MESSAGES, RESPONSES, RIGHT, Invoice, codes, warning_text, ways

UNSUPPORTED = "unsupported_parameter"


def refusing(test, fault):
    return lambda body: fault if test(body) else RIGHT


def twice(way, client, fake, **options):
    """The second result, and the requests of the second call. Both calls must be of one pipeline."""
    first = way.parse(client, **options).extraction
    fake.requests.clear()
    second = way.parse(client.with_options(timeout=60), **options).extraction
    assert first.calibration.pipeline == second.calibration.pipeline
    assert first.samples_valid == second.samples_valid == 5
    assert first.warnings == second.warnings
    return second, fake.requests


@ways("chat")
@pytest.mark.parametrize(
    "fault",
    [
        Fault(400, "Unsupported parameter: 'n' is not supported with this model.", UNSUPPORTED, "n"),
        Fault(400, "'n' : number must be at most 1"),
        Fault(400, "n_cmpl cannot be greater than the number of slots, please increase -np"),
        Fault(400, "litellm.UnsupportedParamsError: provider does not support parameters: ['n']"),
        Fault(400, "Only one candidate can be specified in the current model"),
        Fault(500, "Only one completion choice is allowed"),
    ],
    ids=lambda fault: fault.message[:20],
)
def test_a_refusal_of_n_is_learned_once(way, fault):
    result, requests = twice(way, *way.wrap(refusing(lambda body: "n" in body, fault)))
    assert len(requests) == 5
    assert result.fields["total"].signals.token_probability is not None
    assert "refuses n" in warning_text(result)
    assert codes(result) == ["n_limited"]
    assert result.calibration.pipeline == way.parse(way.wrap(RIGHT)[0]).extraction.calibration.pipeline


def test_a_cap_on_n_is_used():
    fault = Fault(400, "Invalid 'n': integer above maximum value. Expected a value <= 3, but got 5 instead.")
    _, requests = twice(CHAT, *CHAT.wrap(refusing(lambda body: body.get("n", 1) > 3, fault)))
    assert sorted(body["n"] for body in requests) == [2, 3]


def test_an_explicit_n_of_one_is_never_sent():
    client, fake = CHAT.wrap(RIGHT, n_samples=1)
    CHAT.parse(client, n=1)
    assert "n" not in fake.requests[0]


def test_a_server_that_ignores_n_is_asked_once_for_each_sample():
    client, fake = CHAT.wrap(
        lambda body: httpx2.Response(200, json=reply_body(CHAT.api, body, [Answer(RIGHT)]))
    )
    result, requests = twice(CHAT, client, fake)
    assert [body.get("n") for body in requests] == [None] * 5
    assert "ignores n" in warning_text(result)
    assert codes(result) == ["n_limited"]


@pytest.mark.parametrize(
    ("way", "fault"),
    [
        (
            CHAT,
            Fault(400, "Unsupported parameter: 'logprobs' is not supported with this model.", UNSUPPORTED),
        ),
        (CHAT, Fault(403, "You are not allowed to request logprobs from this model")),
        (CHAT, Fault(400, 'Invalid JSON payload received. Unknown name "logprobs": Cannot find field.')),
        (RESPONSES, Fault(400, "logprobs are not supported with reasoning models.", UNSUPPORTED, "include")),
    ],
)
def test_a_refusal_of_logprobs_is_learned_once(way, fault):
    result, requests = twice(way, *way.wrap(refusing(lambda body: "logprobs" in json.dumps(body), fault)))
    assert len(requests) == way.requests
    assert result.fields["total"].signals.token_probability is None
    assert "logprobs" in warning_text(result)
    assert codes(result) == ["no_logprobs"]


def test_what_is_learned_holds_for_one_model_and_reasoning_effort():
    def thinks(body):
        return body.get("logprobs") and body["model"] == "m" and body.get("reasoning_effort") != "none"

    client, _ = CHAT.wrap(refusing(thinks, Fault(400, param="logprobs")))
    calls = [{}, {"model": "other"}, {"reasoning_effort": "none"}]
    signals = [CHAT.parse(client, **options).extraction.fields["total"].signals for options in calls]
    assert [signal.token_probability is None for signal in signals] == [True, False, False]


def test_the_models_used_longest_ago_are_forgotten(monkeypatch):
    # A model and its schema take an entry each, so two models fit.
    monkeypatch.setattr("llmconf._client.capabilities._MAX_ENTRIES", 4)
    client, fake = CHAT.wrap(refusing(lambda body: "logprobs" in body, Fault(400, param="logprobs")))
    for model in "abacab":
        CHAT.parse(client, model=model)
    assert [body["model"] for body in fake.requests if "logprobs" in body] == list("abcb")


def test_a_model_that_refuses_everything_at_once_still_works():
    def picky(body):
        refused = [name for name in ("temperature", "n", "logprobs", "response_format") if name in body]
        return Fault(400, f"'{refused[0]}' is not supported with this model.") if refused else RIGHT

    result, requests = twice(CHAT, *CHAT.wrap(picky))
    assert len(requests) == 5
    assert result.fields["total"].signals.self_report is not None


@pytest.mark.parametrize("way", [CHAT, RESPONSES])
def test_ignored_logprobs_and_evidence_are_reported(way):
    def bare(body):
        answers = [Answer(f"Here it is:\n```json\n{json.dumps(RIGHT)}\n```")] * body.get("n", 1)
        return httpx2.Response(200, json=reply_body(way.api, {"model": "m"}, answers))

    response = way.parse(way.wrap(bare)[0])
    assert json.loads(way.content(response)) == RIGHT
    assert "logprobs" in warning_text(response.extraction) and "without evidence" in warning_text(
        response.extraction
    )
    assert codes(response.extraction) == ["no_logprobs", "no_evidence"]


@pytest.mark.parametrize("setting", [{"temperature": 0.2}, {"temperature": 0}, {"logprobs": True}])
def test_a_refusal_of_the_callers_own_setting_is_the_callers_error(setting):
    [name] = setting
    client, _ = CHAT.wrap(
        refusing(lambda body: name in body, Fault(400, f"'{name}' is not supported", param=name))
    )
    with pytest.raises(openai.BadRequestError, match=name):
        CHAT.parse(client, **setting)


@ways()
def test_a_schema_that_cannot_be_enforced_goes_in_the_prompt(way):
    messages = {
        "chat": "'response_format' of type 'json_schema' is not supported with this model.",
        "responses": "This model does not support structured outputs.",
        "messages": "output_config.format: Extra inputs are not permitted",
    }
    fault = Fault(400, messages[way.name])
    client, fake = way.wrap(refusing(way.schema_sent, fault))
    result, requests = twice(way, client, fake)
    assert len(requests) == way.requests
    assert "JSON Schema" in json.dumps(requests[0])
    assert "enforce" in warning_text(result)
    assert codes(result) == ["schema_not_enforced"]
    with pytest.raises(way.sdk.BadRequestError):
        way.parse(way.wrap(refusing(way.schema_sent, fault), evidence=False)[0])


@ways()
def test_a_tool_that_cannot_be_forced_is_asked_for(way):
    fault = Fault(400, 'tool_choice: type "tool" and "any" are not supported for this model.')
    client, fake = way.wrap(refusing(way.schema_sent, fault))
    response = way.create(client, **way.tool())
    assert way.arguments(response) == response.extraction.data == RIGHT
    assert fake.requests[-1]["tools"] and "calling the tool" in json.dumps(fake.requests[-1])


@ways("chat", "messages")
@pytest.mark.parametrize(
    "message",
    [
        "Schema is too complex for compilation.",
        "The compiled grammar is too large",
        "Schemas contains too many parameters with union types",
        "Invalid schema for response_format 'Invoice': 6 levels of nesting exceeds limit of 5.",
    ],
)
def test_evidence_that_makes_the_schema_too_complex_is_dropped_for_that_schema(way, message):
    class Simple(Invoice):
        pass

    def complex_(body):
        return way.schema_sent(body)["properties"].get("data", {}).get("title") == "Invoice"

    client, fake = way.wrap(refusing(complex_, Fault(400, message)))
    result, requests = twice(way, client, fake)
    assert len(requests) == way.requests
    assert "too complex" in warning_text(result)
    assert codes(result) == ["no_evidence"]
    assert result.fields["total"].signals.citation is None
    assert way.parse(client, Simple).extraction.fields["total"].signals.citation is not None


def test_a_schema_too_complex_by_itself_keeps_its_evidence_in_the_prompt():
    client, fake = MESSAGES.wrap(
        refusing(MESSAGES.schema_sent, Fault(400, "Schema is too complex for compilation."))
    )
    result, requests = twice(MESSAGES, client, fake)
    assert len(requests) == 5
    assert result.fields["total"].signals.self_report is not None


def test_a_refusal_that_names_nothing_falls_back_to_the_plain_request():
    client, fake = CHAT.wrap(refusing(lambda body: "logprobs" in body, Fault(400, "Bad request.")))
    CHAT.parse(client)
    result, requests = twice(CHAT, client, fake)
    assert len(requests) == 5
    assert "plain request" in warning_text(result)
    assert codes(result) == ["plain_request"]


def test_one_stray_refusal_is_not_remembered():
    client, fake = CHAT.wrap(RIGHT)
    fake.fail(Fault(400, "Bad request."))
    assert CHAT.parse(client).extraction.warnings
    assert CHAT.parse(client).extraction.warnings == []


@pytest.mark.parametrize(
    ("fault", "requests"),
    [
        (Fault(400, "Bad request."), 2),
        (Fault(400, "Invalid role.", param="messages[0].role"), 1),
        (Fault(400, "The prompt was filtered.", "content_filter"), 1),
        (Fault(400, "This model's maximum context length is 8192 tokens.", "context_length_exceeded"), 2),
        (Fault(400, "Invalid schema for response_format 'Invoice': 'required' is missing."), 2),
        (Fault(404, "The model does not exist.", "model_not_found"), 1),
    ],
)
def test_a_bad_call_raises_its_own_error_and_is_not_remembered(fault, requests):
    client, fake = CHAT.wrap(fault)
    with pytest.raises(openai.APIStatusError, match=fault.message):
        CHAT.parse(client)
    assert len(fake.requests) == requests
    fake.script(RIGHT)
    assert CHAT.parse(client).extraction.warnings == []
