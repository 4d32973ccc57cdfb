import pickle
import time
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from llmconf._documents import Document, Region, Word
from llmconf._pipeline import digest
from llmconf._sample import Sample
from llmconf._thresholds.policy import Policy
from llmconf.errors import InputError, StoreError
from llmconf.store import _tables
from llmconf.store._database import Database
from llmconf.store._records import Revision, ScoringState
from tests.store.records import (
    PIPELINE,
    RAW,
    TEXT,
    activate_numbered,
    make_record,
    numbered_threshold,
    record_outcome,
    reviewed_documents,
    saved,
)
from tests.synthetic.stream import World


def test_a_record_comes_back_whole(db):
    document = Document("Total 5", (Word(0, 5, 0.9, 1, (1, 2, 3, 4)), Word(6, 7, None)), (Region(0, 7, 0.5),))
    samples = [
        Sample("{}", [["{", -0.1], [[125], -0.2]], {"total": "5"}, {"total": 1}),
        Sample("", failure="x"),
    ]
    record = make_record(
        text=document.text, document=document, samples=samples, scoring=ScoringState({"a": [1]}, 2), key="k"
    )
    db.save(record)
    loaded = db.get(record.result.id)
    assert loaded.schema.digest == record.schema.digest
    assert replace(loaded, schema=record.schema) == record


def test_awkward_text_and_huge_integers_survive(db):
    odd = "a\x00b \ud83d\ude00 \udc80 \ufffd0000 %_'; 😀"
    record = make_record(
        odd * 400, raw=RAW | {"vendor": odd, "total": 10**40}, text=odd, doc_class=odd, key=odd
    )
    db.save(record)
    record_outcome(db, record.result.id, corrected={"vendor": odd + "x", "total": 10**40 + 1})
    assert db.get(record.result.id).result == record.result
    assert db.classes() == [odd]
    (document,) = reviewed_documents(db, odd)
    assert document.document_id == odd * 400
    assert [(leaf.value, leaf.truth) for leaf in document.labels] == [(odd, odd + "x"), (10**40, 10**40 + 1)]
    assert (db.forget("%"), db.forget(odd * 400)) == (0, 1)


def test_an_id_is_never_overwritten(db):
    record = make_record(text="first secret")
    db.save(record)
    with pytest.raises(StoreError) as caught:
        db.save(replace(record, document=Document("second secret")))
    assert "secret" not in str(caught.value)
    assert db.get(record.result.id).document.text == "first secret"


def test_pipelines_come_newest_use_first(db):
    other = replace(PIPELINE, prompt="p2")
    saved(db), saved(db, pipeline=other)
    assert db.pipelines("Receipt") == [other, PIPELINE]
    saved(db)
    assert db.pipelines("Receipt") == [PIPELINE, other]
    assert db.pipelines("Other") == []


def test_labelled_streams_only_records_with_outcomes(db, monkeypatch):
    monkeypatch.setattr("llmconf.store._database._PAGE_SIZE", 2)
    other = replace(PIPELINE, prompt="p2")
    ids = [saved(db, str(i), pipeline=other if i == 4 else PIPELINE) for i in range(6)]
    for extraction_id in ids[1:]:
        record_outcome(db, extraction_id, confirmed=["total"])
    assert [labelled.record.result.document_id for labelled in db.labelled("Receipt")] == list("54321")
    (labelled,) = db.labelled("Receipt", other.version, contents=False)
    assert (labelled.record.result.id, labelled.record.document, list(labelled.outcomes)) == (
        ids[4],
        None,
        ["total"],
    )


def test_the_field_table_lines_labels_up_with_scores(db):
    now = time.time()
    late = saved(db, "b", accepted=["vendor"], audited=["total"], created_at=now)
    early = saved(db, "a", raw=RAW | {"items": []}, created_at=now - 100)
    saved(db, "b", text="A rescan", created_at=now - 50), saved(db, "c", doc_class="Other")
    record_outcome(db, late, corrected={"total": 1}, confirmed=["vendor"])
    record_outcome(db, early, confirmed=["items"], source="gold")

    table = db.field_table("Receipt")
    assert table.document.tolist() == [0] * 5 + [1] * 18
    assert table.field[-3:].tolist() == ["items[].price", "items[].name", "items[].price"]
    columns = (table.field, table.correct, table.source, table.weight, table.accepted, table.audit)
    assert list(zip(*(column[table.source != ""] for column in columns), strict=True)) == [
        ("items", 1, "gold", 1, False, False),
        ("vendor", 1, "feedback", 0, True, False),
        ("total", 0, "review", 50, True, True),
    ]
    assert np.isnan(table.correct).sum() == 20
    assert table.signals[0, 0] == 0.8 and np.isnan(table.signals[0, 1:]).all()
    assert set(table.pipeline) == {PIPELINE.version} and set(table.calibrator) == {-1}
    assert db.field_table("Nothing").signals.shape == (0, 9)


def test_calibrator_versions_replace_each_other_within_a_pipeline(db):
    heldout = World().draw(3, np.random.default_rng(0))

    def activate(pipeline, number):
        return activate_numbered(db, number, "C", pipeline, heldout if number == 0 else None)

    first, other, second = (
        activate(PIPELINE, 0),
        activate(replace(PIPELINE, model="x"), 1),
        activate(PIPELINE, 2),
    )
    assert db.active_calibrators("C") == [second, other]
    assert db.reactivate(first.version) == first
    assert db.active_calibrators("C") == [first, other]
    assert [c.active for c in db.calibrators()] == [True, True, False]
    assert db.load_heldout(first.version).confidence.tolist() == heldout.confidence.tolist()
    assert db.load_heldout(second.version) is None
    assert db.revision("C") == Revision(calibrators=4)
    with pytest.raises(InputError, match="no calibrator version"):
        db.reactivate(10**30)


def test_a_new_policy_ends_the_thresholds_of_the_old_one(db):
    first, *_ = [activate_numbered(db, number, "C") for number in range(3)]
    db.set_policy("C", Policy(max_error=0.01), {first.version: numbered_threshold(9)})
    with pytest.raises(InputError):
        db.set_policy("C", Policy(max_error=0.5), {99: numbered_threshold(9)})
    assert db.policy("C") == Policy(max_error=0.01)
    assert [c.threshold for c in db.calibrators("C")] == [numbered_threshold(9), None, None]


def damage_calibrators(db, **columns):
    with db._connections.write() as connection:
        connection.execute(_tables.calibrators.update().values(columns))


@pytest.mark.parametrize(
    ("model", "message"), [({"format": 99}, "newer release"), ({"weights": 1}, "damaged")]
)
def test_an_unreadable_model_is_an_error_only_where_it_is_used(db, model, message):
    activate_numbered(db, 1)
    damage_calibrators(db, model=model)
    (stored,) = db.calibrators()
    with pytest.raises(StoreError, match=message):
        stored.model.to_json()


@pytest.mark.parametrize(
    "damage", [{"report": {"after": 1}}, {"threshold": {"cutoffs": 1}}, {"heldout": b"PK\x03\x04"}]
)
def test_any_other_damaged_part_of_a_calibrator_is_a_store_error(db, damage):
    version = activate_numbered(db, 1).version
    damage_calibrators(db, **damage)
    with pytest.raises(StoreError, match="this calibrator is damaged"):
        db.calibrator(version).describe(), db.load_heldout(version)


def test_kept_replies_outlast_the_saving_of_their_record(db):
    db.keep_reply("k", "a", {"n": 1}), db.keep_reply("k", "a", {"n": 2}), db.keep_reply("j", "b", {})
    assert db.replies("k") == [{"n": 1}, {"n": 2}]
    saved(db, key="k")
    assert (db.replies("k"), db.replies("j")) == ([{"n": 1}, {"n": 2}], [{}])


def test_a_batch_can_be_updated_and_dropped(db):
    db.keep_batch("b", {"n": 1}), db.keep_batch("b", {"n": 2})
    assert db.batches() == {"b": {"n": 2}}
    db.drop_batch("b")
    assert db.batches() == {}


def test_a_superseded_extraction_leaves_the_queue_and_the_field_table(db):
    extraction_id = saved(db)
    db.supersede(extraction_id)
    (prior,) = db.prior_extractions("Receipt", "a", digest(TEXT))
    assert (prior.superseded, db.queue_size(), len(db.field_table("Receipt"))) == (True, (0, 0), 0)


@pytest.mark.parametrize(
    "restore", [partial(Database.set_pending, pending=8), partial(record_outcome, confirmed=["total"])]
)
def test_a_pending_count_or_an_outcome_brings_a_superseded_extraction_back(db, restore):
    extraction_id = saved(db)
    db.supersede(extraction_id)
    restore(db, extraction_id)
    (prior,) = db.prior_extractions("Receipt", "a", digest(TEXT))
    assert (prior.superseded, db.queue_size(), len(db.field_table("Receipt"))) == (False, (1, 8), 9)


def test_a_store_can_be_sent_to_a_worker(db):
    extraction_id = saved(db)
    assert pickle.loads(pickle.dumps(db)).get(extraction_id).result.id == extraction_id


def test_a_store_in_memory_keeps_its_records():
    db = Database(":memory:")
    record_outcome(db, saved(db), truth=RAW)
    assert db.forget("a") == 1


def test_a_document_comes_back_with_its_other_readings(db):
    document = Document("Total 21.80", readings=[Document("Total 27.80", [[6, 11, 0.9]])])
    assert db.get(saved(db, document=document)).document == document
