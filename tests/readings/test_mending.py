"""A fit may return another reading's value, and accept it if held-out labels show that to be safe."""

import json

import numpy as np
import pydantic
import pytest

import llmconf
from llmconf import Document
from llmconf._signals import overruling
from llmconf.calibration._heldout import HeldOut
from llmconf.notes import codes_of
from llmconf.training._overruling import Overrulings, grounds_shown_safe
from tests.readings.scans import SCHEMA, fitted, invoice, label
from tests.signals.support import NUMBER, TEXT, rows, sample, schema

MISREAD = [invoice(number, first_errs=1) for number in range(1000, 1010)]


@pytest.fixture(scope="module")
def store():
    with fitted(range(70)) as store:
        yield store


def active(store):
    database = store._database
    return database.calibrator(store.fit()[0].version)


def test_a_misread_that_every_sample_shares_is_mended_and_accepted(store):
    results = [llmconf.score(SCHEMA, document, samples, store=store) for document, samples, _ in MISREAD]
    assert [result.data for result in results] == [truth for _, _, truth in MISREAD]
    assert sum(result.fields["total"].decision == "accept" for result in results) >= 8
    total, given = results[0].fields["total"], json.loads(MISREAD[0][1][0])["total"]
    assert (total.origin, total.sources, total.signals.reading) == ("reading", ["reading 2"], 1)
    assert [(other.value, other.votes, other.origin) for other in total.alternatives] == [
        (given, 2, "samples")
    ]
    assert codes_of(total.reasons) == ["from_other_reading", "other_value"]
    assert results[0].text[slice(*total.span)] == f"{given:.2f}"
    assert store.get(results[0].id).result.fields["total"] == total


def test_held_out_scores_are_those_of_the_mended_values(store):
    heldout = store._database.load_heldout(active(store).version)
    assert heldout.correct.all()
    assert not heldout.before_correct.all()
    assert not heldout.outvoted.any()


def test_a_value_on_which_the_readings_agree_never_overrules_the_samples_unchecked(store):
    for number in range(2000, 2010):
        document, _, truth = invoice(number, first_errs=0)
        miscopied = truth | {"total": round(truth["total"] + 0.01, 2)}
        total = llmconf.score(SCHEMA, document, [sample(miscopied)] * 2, store=store).fields["total"]
        assert total.decision == "review"
        assert total.origin == ("text" if total.value == truth["total"] else "samples")


def test_without_a_second_reading_the_samples_value_stays_and_is_reviewed(store):
    document, samples, _ = MISREAD[0]
    for alone in (document.text, Document(document.text, readings=[Document(document.text)])):
        result = llmconf.score(SCHEMA, alone, samples, store=store)
        assert result.data == json.loads(samples[0])
        assert {field.decision for field in result.fields.values()} == {"review"}
        assert "no_second_reading" in codes_of(result.warnings)


def test_a_fit_that_saw_no_readings_sends_a_disputed_value_to_review():
    document, samples, truth = MISREAD[0]
    with fitted(range(40), with_readings=False, first_errs=0) as store:
        result, alone = (
            llmconf.score(SCHEMA, each, samples, store=store) for each in (document, document.text)
        )
    assert result.data == json.loads(samples[0])
    assert result.fields["seller"].signals.reading == 1
    assert result.fields["seller"].confidence <= alone.fields["seller"].confidence
    assert [field.decision for field in result.fields.values()] == ["accept", "review"]
    assert result.fields["total"].alternatives[0].value == truth["total"]


def test_engines_that_often_agree_word_for_word_vouch_for_no_document_that_has_one_reading():
    def exact(number, **rates):
        document, samples, truth = invoice(number, **rates)
        reading = Document(invoice(number, first_errs=0)[0].text)
        return Document(document.text, readings=[reading]), samples, truth

    with llmconf.Store(":memory:") as store:
        for document, samples, truth in map(exact, range(50)):
            store.record_outcome(llmconf.score(SCHEMA, document, samples, store=store).id, truth=truth)
        store.fit()
        store.set_threshold("Invoice", max_error=0.1, audit_rate=1e-9)
        document, samples, _ = exact(1000, first_errs=0)
        agreed, alone = (
            llmconf.score(SCHEMA, each, samples, store=store) for each in (document, document.text)
        )
    assert (agreed.fields["total"].decision, alone.fields["total"].decision) == ("accept", "review")
    assert alone.fields["total"].confidence < agreed.fields["total"].confidence


def test_a_mend_is_reviewed_while_few_labels_back_such_choices():
    with fitted(range(8), first_errs=1) as store:
        label(store, range(8, 30), first_errs=0)
        model = active(store).model
        results = [llmconf.score(SCHEMA, document, samples, store=store) for document, samples, _ in MISREAD]
    assert overruling.has_learnt_mends(model) and not overruling.safe_grounds(model)
    mended = [result.fields["total"] for result in results if result.fields["total"].origin == "reading"]
    assert mended
    assert {(total.decision, total.reasons[0].code) for total in mended} == {("review", "against_majority")}


def test_a_worse_second_engine_changes_no_value():
    with fitted(range(50), first_errs=0.02, second_errs=0.4) as store:
        for number in range(1000, 1010):
            document, samples, truth = invoice(number, first_errs=0, second_errs=1)
            assert llmconf.score(SCHEMA, document, samples, store=store).data == truth


def test_validators_run_on_the_mended_data_and_may_refuse_it():
    refused = MISREAD[0][2]["total"]

    class Invoice(pydantic.BaseModel):
        seller: str
        total: float

        @pydantic.field_validator("total")
        @classmethod
        def check(cls, total):
            if total == refused:
                raise ValueError("not this one")
            return total

    with fitted(range(40), schema=Invoice) as store:
        kept, mended = (llmconf.score(Invoice, each[0], each[1], store=store) for each in MISREAD[:2])
    assert mended.data == Invoice(**MISREAD[1][2])
    assert kept.data == Invoice.model_validate_json(MISREAD[0][1][0])
    total = kept.fields["total"]
    assert (total.origin, total.decision, total.alternatives[0].value) == ("samples", "review", refused)


def test_the_labels_of_a_list_with_a_mended_cell_are_kept_for_the_next_fit():
    bill = schema(items=rows(name=TEXT, price=NUMBER)) | {"title": "Bill"}

    def score_and_label(number):
        document, samples, truth = invoice(number, first_errs=0.5)
        row = json.loads(samples[0])
        data = {"items": [{"name": row["seller"], "price": row["total"]}]}
        result = llmconf.score(bill, document, [sample(data)], store=store)
        right = {"items": [{"name": truth["seller"], "price": truth["total"]}]}
        store.record_outcome(result.id, truth=right, source="gold")
        return result.fields["items[0].price"].origin

    with llmconf.Store(":memory:") as store:
        assert {score_and_label(number) for number in range(25)} == {"samples"}
        store.fit()
        assert "reading" in {score_and_label(number) for number in range(25, 37)}
        assert store.fit()[0].fields == 3 * 37


@pytest.mark.parametrize(
    ("count", "errors", "confidence", "is_safe"),
    [
        (40, 1, 0.97, True),
        (9, 0, 0.99, False),
        (40, 5, 0.99, False),
        (40, 8, 0.8, False),
        (40, 0, 0.7, False),
    ],
)
def test_choices_are_safe_if_they_were_many_right_and_not_overconfident(count, errors, confidence, is_safe):
    ones, correct = np.ones(count), (np.arange(count) >= errors).astype(float)
    fields, signals = np.full(count, "total"), np.zeros((count, 9))
    heldout = HeldOut(
        ones * confidence, ones, correct, ones, np.arange(count), fields, signals, ones, correct, ones
    )
    overrulings = Overrulings(np.full(count, "reading"), [frozenset({"reading"})] * count)
    assert grounds_shown_safe(heldout, overrulings) == (["reading"] if is_safe else [])
