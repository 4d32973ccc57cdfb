"""The committed store of each format opens whole."""

import shutil
from pathlib import Path

import pytest
from sqlalchemy import inspect

import llmconf
from llmconf.store import _migrations, _tables
from tests.store.receipts import score_receipt


@pytest.fixture(params=range(1, _migrations.newest_format() + 1))
def old(request, tmp_path):
    committed = Path(__file__).parents[2] / "fixtures" / "stores" / f"format-{request.param}.db"
    with llmconf.Store(shutil.copy(committed, tmp_path), create=False) as store:
        yield store


def test_it_has_the_columns_and_indexes_of_a_new_store(old):
    with old._database._connections.connect() as connection:
        found = inspect(connection)
        for name, table in _tables.metadata.tables.items():
            assert {column["name"] for column in found.get_columns(name)} == set(table.c.keys())
            assert {index["name"] for index in found.get_indexes(name)} == {i.name for i in table.indexes}


def test_every_part_of_it_reads(old):
    partly, *gold = old._database.labelled("Receipt")
    assert [known.truth for known in reversed(gold)] == [score_receipt(None, n)[1] for n in range(20)]
    assert all(len(k.record.samples) == 3 and k.truth["vendor"] in k.record.document.text for k in gold)
    assert partly.outcomes["items"].missing == [{"name": "Bun"}]
    assert old._database.leaf_outcomes("Receipt")[-1].truth == "Other"
    table = old._database.field_table("Receipt")
    assert (len(table), (table.source == "gold").sum()) == (22 * 9, 20 * 9)
    assert table.confidence[:9].tolist() == [f.confidence for f in gold[-1].record.result.fields.values()]
    assert old.queue_size().fields == sum(len(known.pending) for known in old._database.awaiting_review()) > 0
    assert (old._database.replies("key"), old._database.batches()) == (
        [{"content": "{}"}],
        {"batch": {"requests": 1}},
    )


def test_its_calibrator_and_policy_still_route(old):
    result, truth = score_receipt(old, 30)
    assert result.calibration.status == "fitted"
    assert any(field.decision == "accept" for field in result.fields.values())
    assert old.set_threshold("Receipt", review_cost=1, error_cost=4).qualifies
    old.record_outcome(result.id, truth=truth)
    assert old.fit()[0].documents >= 20
