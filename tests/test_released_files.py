"""Calibrator exports, cassettes and replies that a released llmconf wrote still work."""

import json
from pathlib import Path

import pytest
from pydantic import BaseModel

import llmconf
from llmconf.providers.reply import Reply
from llmconf.testing import Cassette, FakeProvider
from llmconf.training.versions import export_version, import_version
from tests.store.receipts import score_receipt

RELEASED = Path(__file__).parents[1] / "fixtures" / "released"
TEXT = "Larkham Bakery\nCake 27.80\nTotal 27.80"
MESSAGES = [{"role": "user", "content": TEXT}]


class Item(BaseModel):
    name: str
    price: float


class Invoice(BaseModel):
    vendor: str
    total: float
    items: list[Item]


def test_an_exported_calibrator_scores_and_routes_as_it_did(llmconf_store):
    import_version(llmconf_store, RELEASED / "calibrator-1.json")
    result, _ = score_receipt(llmconf_store, 100)
    assert result.calibration.status == "fitted"
    assert result.decision == "accept"
    assert result.fields["total"].confidence == pytest.approx(0.995584, abs=1e-6)
    assert result.fields["items[1].name"].confidence == pytest.approx(0.998508, abs=1e-6)


def test_an_exported_calibrator_loses_nothing_on_its_way_through_a_store(llmconf_store):
    released = json.loads((RELEASED / "calibrator-1.json").read_text(encoding="utf-8"))
    stored = import_version(llmconf_store, RELEASED / "calibrator-1.json")
    exported = export_version(llmconf_store, stored.version)
    for part in ("model", "policy", "heldout"):
        assert {key: exported[part][key] for key in released[part]} == released[part]


def test_a_cassette_replays_every_kind_of_call_under_the_same_pipeline():
    cassette = Cassette(RELEASED / "cassette-1.jsonl")
    openai, anthropic = llmconf.wrap(cassette.openai()), llmconf.wrap(cassette.anthropic())
    call = {"model": "any", "document": TEXT}
    responses = [
        openai.chat.completions.parse(messages=MESSAGES, response_format=Invoice, **call),
        openai.responses.parse(input=MESSAGES, text_format=Invoice, **call),
        anthropic.messages.parse(max_tokens=500, messages=MESSAGES, output_format=Invoice, **call),
    ]
    results = [
        openai.extract(Invoice, TEXT, model="any"),
        openai.extract(Invoice, TEXT, model="any", api="responses"),
        anthropic.extract(Invoice, TEXT, model="any"),
        *(response.extraction for response in responses),
    ]
    assert cassette.misses == []
    assert [result.fields["total"].signals.agreement for result in results] == [0.8] * 6
    assert [result.calibration.pipeline for result in results] == [
        "de1589fb8c5b42fc2f5f",
        "364d1e621591bfb97b47",
        "5220b28089320a838623",
        "83d8351f538d5a17fdbf",
        "165ccabbbd42135c40f4",
        "c5336e5e81eea50adc16",
    ]


def test_a_kept_reply_is_not_paid_for_again():
    reply = Reply.from_json(json.loads((RELEASED / "reply-1.json").read_text(encoding="utf-8")))
    fake = FakeProvider()
    client = llmconf.wrap(fake.openai())
    result = client.draw(client.plan(Invoice, TEXT, model="any"), paid=[reply])
    assert (result.data.total, result.samples_valid, fake.requests) == (27.8, 5, [])
