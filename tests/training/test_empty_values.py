"""A fit that has never seen a field empty cannot vouch for a null in it."""

import json

import pytest

import llmconf
from tests.readings.scans import SCHEMA, invoice

OPTIONAL = SCHEMA | {"properties": SCHEMA["properties"] | {"total": {"type": ["number", "null"]}}}


@pytest.mark.parametrize(("empty_every", "is_held_back"), [(None, True), (4, False)])
def test_a_null_is_held_back_only_where_no_right_value_was_null(empty_every, is_held_back):
    def score(number, is_empty):
        document, _, truth = invoice(number, first_errs=0)
        text, data = document.text, truth
        if is_empty:
            text, data = text.partition("Total")[0], truth | {"total": None}
        return llmconf.score(OPTIONAL, text, [json.dumps(data)] * 2, store=store), data

    with llmconf.Store(":memory:") as store:
        for number in range(20):
            result, truth = score(number, empty_every and number % empty_every == 0)
            store.record_outcome(result.id, truth=truth, source="gold")
        store.fit()
        store.set_threshold("Invoice", review_cost=1, error_cost=2, audit_rate=1e-9)
        fields = score(99, True)[0].fields
    assert fields["seller"].decision == "accept"
    assert fields["total"].decision == ("review" if is_held_back else "accept")
    assert any("training had too few" in reason for reason in fields["total"].reasons) == is_held_back
