import pickle
import time
from dataclasses import replace

import numpy as np
import pytest

from llmconf._documents import Document, Region, Word
from llmconf._sample import Sample
from llmconf._thresholds.policy import Policy
from llmconf.errors import InputError, StoreError
from llmconf.store._database import Database
from llmconf.store._records import Revision, ScoringState
from tests.store.records import (
    PIPELINE,
    RAW,
    activate_numbered,
    make_record,
    numbered_threshold,
    record_outcome,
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
    back = db.get(record.result.id)
    assert back.schema.digest == record.schema.digest
    assert replace(back, schema=record.schema) == record


def test_awkward_text_and_huge_integers_survive(db):
    odd = "a\x00b \ud83d\ude00 \udc80 \ufffd0000 %_'; 😀"
    record = make_record(
        odd * 400, raw=RAW | {"vendor": odd, "total": 10**40}, text=odd, doc_class=odd, key=odd
    )
    db.save(record)
    record_outcome(db, record.result.id, corrected={"vendor": odd + "x", "total": 10**40 + 1})
    assert db.get(record.result.id).result == record.result
    assert db.classes() == [odd]
    assert [(v.document_id, v.value, v.truth) for v in db.leaf_outcomes(odd)] == [
        (odd * 400, odd, odd + "x"),
        (odd * 400, 10**40, 10**40 + 1),
    ]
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
    monkeypatch.setattr("llmconf.store._database._PAGE", 2)
    other = replace(PIPELINE, prompt="p2")
    ids = [saved(db, str(i), pipeline=other if i == 4 else PIPELINE) for i in range(6)]
    for name in ids[1:]:
        record_outcome(db, name, confirmed=["total"])
    assert [found.record.result.document_id for found in db.labelled("Receipt")] == list("54321")
    (found,) = db.labelled("Receipt", other.version, contents=False)
    assert (found.record.result.id, found.record.document, list(found.outcomes)) == (ids[4], None, ["total"])


def test_the_field_table_lines_labels_up_with_scores(db):
    now = time.time()
    late = saved(db, "b", accepted=["vendor"], audited=["total"], created_at=now)
    early = saved(db, "a", raw=RAW | {"items": []}, created_at=now - 100)
    saved(db, "b", created_at=now - 50), saved(db, "c", doc_class="Other")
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
    assert db.field_table("Nothing").signals.shape == (0, 8)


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

    db.set_policy("C", Policy(max_error=0.01), {first.version: numbered_threshold(9)})
    with pytest.raises(InputError):
        db.set_policy("C", Policy(max_error=0.5), {99: numbered_threshold(9)})
    assert db.policy("C") == Policy(max_error=0.01)
    assert [c.threshold for c in db.calibrators("C")] == [numbered_threshold(9), None, None]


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


def test_a_store_can_be_sent_to_a_worker(db):
    name = saved(db)
    assert pickle.loads(pickle.dumps(db)).get(name).result.id == name


def test_a_store_in_memory_keeps_its_records():
    db = Database(":memory:")
    record_outcome(db, saved(db), truth=RAW)
    assert db.forget("a") == 1
