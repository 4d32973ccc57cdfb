"""A run must find the work that release 0.1.0 stored. That release wrote the keys and the batch below."""

import pytest

from llmconf.runs._batch.stored import StoredBatch
from tests.runs.provider import invoice, recorded

OPTIONS = ["--max-tokens", 900, "--temperature", 0, "--samples", 2]
SCORING_KEY = "8add97271ef7774ef451:4806f1b731d4ea8fe863:0"
BATCH = {
    "run": "d4341751ebb964cd9dda",
    "token": "5f72b4659e8d4297b1d8a5dee0aa775d",
    "items": [["a6b7d0c541c6b3d640c0", "d1", 2, 3, ["cache"], 182]],
    "at": 1798898712.661428,
    "room": {"max_completion_tokens": 900},
}


@pytest.mark.parametrize(
    ("model", "samples_key"), [("openai:m", "a6b7d0c541c6b3d640c0"), ("anthropic:m", "5e2cfaddd13cff2019e2")]
)
def test_the_keys_are_those_of_the_release(run, provider, store, model, samples_key):
    lines = run([invoice(1), recorded(2)], "--model", model, *OPTIONS).lines
    assert [store.get(line["id"]).key for line in lines] == [
        f"{samples_key}:{SCORING_KEY}",
        f"60c447ee40617ae0f8e2:{SCORING_KEY}",
    ]


@pytest.mark.parametrize(("batch", "keys"), [([], {"reply", "room"}), (["--batch"], {"reply", "room", "of"})])
def test_a_kept_reply_has_the_keys_of_the_release(run, provider, store, batch, keys):
    run([invoice(1)], "--model", "openai:m", *OPTIONS, *batch)
    kept = store._database.replies("a6b7d0c541c6b3d640c0")[0]
    assert (kept.keys(), kept["room"]) == (keys, BATCH["room"])


def test_a_batch_of_the_release_is_read_whole():
    assert StoredBatch.from_json(BATCH).to_json() == BATCH


def test_a_batch_of_the_release_is_known_as_this_runs(run, provider, store):
    store._database.keep_batch("batch_7", BATCH)
    assert "batch_7 of this run is not collected" in run([invoice(1)], "--model", "openai:m", *OPTIONS).err
