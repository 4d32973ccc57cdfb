"""A promise holds although the longest documents are the ones that go wrong."""

import json
from dataclasses import replace

import numpy as np
import pytest

import llmconf
from llmconf._thresholds.lifetime import next_threshold
from llmconf._thresholds.long_documents import lengths_in_fields, lengths_per, max_fields_to_try
from llmconf._thresholds.policy import Policy
from llmconf._thresholds.projection import projection
from llmconf._thresholds.watch import tightened
from llmconf.training.versions import export_version, import_version
from tests.synthetic.lifetimes import Documents, Life, Team, broke_its_promise
from tests.synthetic.stream import World, inputs_of, reviewed

ACCURACY, MAX_ERROR = Policy(min_accuracy=0.98), Policy(0.05)
SCHEMA = {
    "title": "Statement",
    "type": "object",
    "properties": {"rows": {"type": "array", "items": {"type": "number"}}},
}


def right_labels(*counts_and_lengths):
    """Documents with no error, from pairs of a number of documents and their length."""
    rng = np.random.default_rng(0)
    first, *others = (World(length, ease=20).draw(count, rng) for count, length in counts_and_lengths)
    labels = sum(others, first)
    entries = len(labels.correct)
    return replace(labels, confidence=np.full(entries, 0.999), field=np.full(entries, "rows[]"))


def test_the_unseen_error_is_the_share_of_the_three_longest_documents():
    labels = right_labels((80, 10), (4, 50))
    every_field = np.ones(len(labels.correct), bool)
    for lengths in (lengths_in_fields(labels, every_field), lengths_per(labels, "field")):
        assert lengths.unseen_error(np.exp(-3)) == pytest.approx(1 - np.exp(-150 / 1000))
    assert lengths_per(labels, "document").unseen_error(0.05) == 0
    assert lengths_per(labels.as_routed(15), "field").unseen_error(0.05) == pytest.approx(
        1 - 0.05 ** (1 / 80)
    )


def test_documents_of_similar_lengths_need_only_one_maximum():
    assert max_fields_to_try(right_labels((50, 10), (50, 14)), None) == [21]
    assert max_fields_to_try(right_labels((100, 10), (1, 400)), None) == [15, 600]
    assert max_fields_to_try(right_labels((100, 10), (1, 400)), 900) == [900]


@pytest.mark.parametrize("policy", [ACCURACY, MAX_ERROR])
def test_one_very_long_document_does_not_hold_back_the_others(policy):
    without = next_threshold(policy, inputs_of(right_labels((150, 4))), None)
    threshold = next_threshold(policy, inputs_of(right_labels((150, 4), (1, 150))), None)
    assert threshold.max_fields == 6
    assert threshold.coverage == pytest.approx(600 / 750)
    assert threshold.audit_rate <= without.audit_rate < 1


def test_the_maximum_rises_once_many_long_documents_were_right():
    first = next_threshold(MAX_ERROR, inputs_of(right_labels((150, 4))), None)
    few = next_threshold(MAX_ERROR, inputs_of(right_labels((150, 4), (5, 40))), first)
    many = next_threshold(MAX_ERROR, inputs_of(right_labels((150, 4), (200, 40))), few)
    assert (first.max_fields, few.max_fields, many.max_fields) == (6, 6, 60)
    assert many.coverage == 1


def after_automation_began(labels, first_documents, audit_rate):
    """Give all but the first documents this audit rate. All keep their labels, as they would if too long."""
    rates = np.where(np.arange(len(labels.document_weight)) < first_documents, 1.0, audit_rate)
    return inputs_of(replace(labels, document_audit_rate=rates))


@pytest.mark.parametrize("policy", [Policy(min_accuracy=0.97), MAX_ERROR])
def test_the_maximum_does_not_rise_for_longer_documents_that_are_often_wrong(policy):
    first = next_threshold(policy, inputs_of(right_labels((300, 6))), None)
    labels = right_labels((300, 6), (30, 13))
    assert next_threshold(policy, after_automation_began(labels, 300, 0.1), first).max_fields == 20
    position = np.arange(len(labels.correct))
    labels = replace(labels, correct=1.0 - ((labels.document >= 300) & (position % 10 == 0)))
    assert next_threshold(policy, after_automation_began(labels, 300, 0.1), first).max_fields == 9


def test_the_expected_review_load_includes_the_documents_that_are_too_long():
    first = next_threshold(MAX_ERROR, inputs_of(right_labels((100, 6))), None)
    later = next_threshold(
        MAX_ERROR, after_automation_began(right_labels((100, 6), (10, 60)), 100, 0.02), first
    )
    assert later.coverage == pytest.approx(0.5)
    assert "Documents with more than 9 fields go to review" in later.message
    assert "Documents with more" not in first.message


def test_after_an_alarm_the_short_documents_are_automated_again_without_the_long_ones():
    first = next_threshold(MAX_ERROR, inputs_of(right_labels((100, 6), (100, 20))), None)
    labels = right_labels((20, 20), (150, 6))
    order = np.random.default_rng(0).permutation(170) + 1.0
    labels = replace(labels, correct=1.0 * (labels.document >= 20))
    later = next_threshold(
        MAX_ERROR, replace(inputs_of(labels), routed_at=order), tightened(first, 0.5, "", 1)
    )
    assert (first.max_fields, later.max_fields, later.qualifies) == (30, 9, True)


def test_labels_without_stored_lengths_give_the_lengths_of_the_documents_labelled_in_full():
    rng = np.random.default_rng(0)
    audited = reviewed(World().draw(1300, rng), rng, gold=300)
    unknown = replace(audited, document_length=np.zeros(0))
    assert next_threshold(MAX_ERROR, inputs_of(unknown), None).max_fields == 9
    partly = replace(
        right_labels((150, 4)), document_correct=np.full(150, np.nan), document_length=np.zeros(0)
    )
    threshold = next_threshold(MAX_ERROR, inputs_of(partly), None)
    assert (threshold.qualifies, threshold.max_fields) == (True, np.inf)


def test_a_threshold_of_the_first_release_keeps_all_the_documents_that_it_was_shown_on():
    inputs = inputs_of(right_labels((150, 4), (1, 150)))
    stored = replace(next_threshold(MAX_ERROR, inputs, None), standing=None)
    renewed = next_threshold(MAX_ERROR, inputs, stored)
    assert (renewed.coverage, renewed.max_fields) == (1, 225)


def test_a_field_that_only_longer_documents_have_is_not_accepted():
    labels = right_labels((150, 4), (1, 150))
    labels = replace(labels, field=np.where(labels.document == 150, "notes", labels.field))
    assert list(next_threshold(MAX_ERROR, inputs_of(labels), None).cutoffs) == ["rows[]"]


def test_the_forecast_does_not_wait_for_one_very_long_document():
    inputs = inputs_of(right_labels((40, 4), (1, 100)))
    steps = projection(MAX_ERROR, inputs, next_threshold(MAX_ERROR, inputs, None))
    assert next(documents for documents, share in steps if share > 0) <= 60


@pytest.mark.parametrize("policy", [ACCURACY, MAX_ERROR])
def test_the_promise_holds_when_rare_long_documents_go_wholly_wrong(policy):
    world = World(4, ease=9, very_long=0.01, wrecked=0.5, wrecked_from=100)
    population = Documents(world, 8000, np.random.default_rng(99))
    assert population.chance_wrong.mean() > 0.08
    for seed in range(8):
        days = Life(policy, world, Team(days=6, per_day=50), seed).run()
        assert not broke_its_promise(policy, days, population)
        assert days[-1].accepted


def statement(store, rng, rows, source=None):
    """Score a right reply, and answer it as a gold label or where it goes to review."""
    truth = {"rows": rng.integers(1000, 10**6, rows).tolist()}
    result = llmconf.score(SCHEMA, "\n".join(map(str, truth["rows"])), [json.dumps(truth)], store=store)
    asked = {path: entry.value for path, entry in result.fields.items() if entry.decision == "review"}
    if source:
        store.record_outcome(result.id, truth=truth, source=source)
    elif asked:
        store.record_outcome(result.id, confirmed=list(asked))
    return result


def accepted(result):
    return sum(entry.decision == "accept" for entry in result.fields.values())


@pytest.fixture
def statements(tmp_path, rng):
    """A class that automates, after labels of documents with five rows and so six fields."""
    with llmconf.Store(tmp_path / "statements.db") as store:
        for _ in range(50):
            statement(store, rng, 5, "gold")
        store.fit()
        assert store.set_threshold("Statement", max_error=0.1).qualifies
        yield store


def test_a_much_longer_document_goes_to_review_and_says_why(statements, rng):
    assert accepted(statement(statements, rng, 8))
    result = statement(statements, rng, 40)
    assert not accepted(result)
    for entry in result.fields.values():
        assert (entry.audit, entry.review_probability) == (False, 1)
        assert entry.reasons[-1].code == "unseen_in_training"
        assert "has 41 fields" in entry.reasons[-1] and "up to 9" in entry.reasons[-1]


def test_longer_documents_are_named_as_the_cause_of_a_fall_and_a_fit_ends_it(statements, rng):
    for rows in [5] * 25 + [12] * 30:
        statement(statements, rng, rows)
    (alarm,) = [alarm for alarm in statements.monitor().alarms if alarm.cause]
    assert alarm.cause == "documents" and "more than 9 fields" in alarm.finding
    statements.fit()
    (alarm,) = [alarm for alarm in statements.monitor().alarms if alarm.cause]
    assert "A fit has since found that the promise holds" in alarm.finding
    assert accepted(statement(statements, rng, 12))


def test_an_imported_calibrator_has_the_maximum_of_its_own_labels(statements, rng, tmp_path):
    path = tmp_path / "short.json"
    path.write_text(json.dumps(export_version(statements, 1)))
    with llmconf.Store(":memory:") as other:
        for _ in range(50):
            statement(other, rng, 20, "gold")
        other.fit()
        assert other.set_threshold("Statement", max_error=0.1).max_fields == 32
        assert import_version(other, path).threshold.max_fields == 9


def test_a_partly_labelled_document_keeps_its_length_in_an_export(statements, rng, tmp_path):
    for _ in range(15):
        truth = {"rows": rng.integers(1000, 10**6, 30).tolist()}
        text = "\n".join(map(str, truth["rows"]))
        result = llmconf.score(SCHEMA, text, [json.dumps(truth)], store=statements)
        statements.record_outcome(result.id, confirmed=["rows[0]"])
    (report,) = statements.fit()
    lengths = export_version(statements, report.version)["heldout"]["whole_length"]
    assert sorted(lengths) == [6] * 50 + [31] * 15
