"""A field that a replay adds has no labels, so it goes to review."""

import json

import pytest

import llmconf
from llmconf.runs.replay import replay
from tests.readings.scans import SCHEMA, fitted, invoice


def test_the_expected_review_load_counts_a_new_field():
    schema = SCHEMA | {"properties": SCHEMA["properties"] | {"currency": {"type": "string"}}}
    truths = {document.text: truth for document, _, truth in (invoice(number, 0) for number in range(50))}

    def call(document):
        sample = json.dumps(truths[getattr(document, "text", document)] | {"currency": "EUR"})
        return llmconf.score(schema, document, [sample] * 2, store=store)

    with fitted(range(50), with_readings=False, first_errs=0) as store:
        before = store.set_threshold("Invoice", max_error=0.1).automated
        with pytest.warns(UserWarning, match="the schema changed"):
            replay(store, "Invoice", call)
        after = store.set_threshold("Invoice", max_error=0.1).automated
    assert before > 0.9
    assert after == pytest.approx(before * 2 / 3, abs=0.02)
