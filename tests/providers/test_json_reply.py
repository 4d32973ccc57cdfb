"""A reply is valid or invalid alike, whether it was recorded or came through the wrapper."""

import json

import pytest

import llmconf
from tests.client.support import CHAT, MESSAGES, RIGHT, TEXT, Invoice

BACKTICKS = {"vendor": "Larkham ``` Bakery }```", "total": 27.8}
CONTENT = json.dumps(RIGHT)


@pytest.mark.parametrize("evidence", [False, True])
@pytest.mark.parametrize(
    ("reply", "data"),
    [
        (f"\ufeff{CONTENT}", RIGHT),
        (f" \ufeff\n{CONTENT}\n", RIGHT),
        (f"\ufeff```json\n{CONTENT}\n```", RIGHT),
        (f"```json\n{json.dumps(BACKTICKS)}\n```", BACKTICKS),
        (json.dumps(BACKTICKS), BACKTICKS),
        (f"```json5\n{CONTENT}\n```", RIGHT),
        (f"I read:\n```text\nTotal 27.80\n```\nSo:\n```json\n{CONTENT}\n```\nDone {{now}}.", RIGHT),
    ],
)
def test_the_same_json_is_found_in_a_reply(reply, data, evidence):
    recorded = llmconf.score(Invoice, TEXT, [{"content": reply, "model": "m"}] * 5)
    assert (recorded.raw, recorded.samples_valid) == (data, 5)
    # This API has no logprobs, like the recorded samples, so the confidences must be equal too.
    response = MESSAGES.parse(MESSAGES.wrap(reply, evidence=evidence)[0])
    assert response.extraction.fields == recorded.fields
    assert json.loads(MESSAGES.content(response)) == data


@pytest.mark.parametrize("frame", ["\ufeff{}", "```json5\n{}\n```"])
def test_logprobs_are_still_aligned(frame):
    reply = frame.format(CONTENT)
    recorded = llmconf.score(Invoice, TEXT, [{"content": reply, "logprobs": [(reply, 0.0)]}])
    drawn = CHAT.extract(CHAT.wrap(reply)[0])
    assert [result.fields["total"].signals.token_probability for result in (recorded, drawn)] == [1, 1]


@pytest.mark.parametrize(
    "reply",
    [
        f"```json\n{CONTENT}\n```\nor\n```json\n{CONTENT}\n```",
        f"```json\n{CONTENT}",
        f"Here: {CONTENT}",
        f"[{CONTENT}]",
        "\ufeff",
    ],
)
def test_the_same_replies_are_invalid(reply):
    with pytest.raises(llmconf.NoUsableSample, match="invalid"):
        llmconf.score(Invoice, TEXT, [reply])
    with pytest.raises(llmconf.NoUsableSample, match="invalid"):
        MESSAGES.extract(MESSAGES.wrap(reply)[0])
