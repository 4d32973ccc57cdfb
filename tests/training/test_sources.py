"""Samples from several models: how they vote without a fit, and what a fit learns of each."""

import json
import random
from dataclasses import replace

import numpy as np
import pytest

import llmconf
from llmconf._scoring.choice import winning_rows
from llmconf._signals.context_words import ContextWords
from llmconf.calibration._model.calibrator import Calibrator, prior
from llmconf.calibration._model.source_records import SourceRecords
from llmconf.errors import StoreError
from llmconf.training._fit import load_examples
from llmconf.training._train import training_matrices

NUMBER = {"type": ["number", "null"]}
SCHEMA = {"title": "Trial", "type": "object", "properties": {"events": NUMBER, "size": NUMBER}}
NAMES = {"type": "object", "properties": {"names": {"type": "array", "items": {"type": "string"}}}}


def sample(model, **data):
    return {"content": json.dumps(data), "model": model}


@pytest.mark.parametrize(("first", "second"), [(12, 15), (15, 12), (None, 15), (15, None), (99, 15)])
def test_without_a_fit_a_tie_goes_to_the_first_model(first, second):
    samples = [sample("a", events=first, size=40), sample("b", events=second, size=40)]
    assert llmconf.score(SCHEMA, "12 and 15 of 40", samples).data == {"events": first, "size": 40}


def test_a_tie_goes_to_what_most_of_the_first_models_samples_gave():
    samples = [sample(model, events=events) for model, events in zip("aaab", (15, 12, 12, 15), strict=True)]
    assert llmconf.score(SCHEMA, "15", samples).data["events"] == 12


def test_without_a_fit_two_other_models_outvote_the_first_on_a_value():
    samples = [sample("a", events=12), sample("b", events=15), sample("c", events=15)]
    assert llmconf.score(SCHEMA, "12 and 15", samples).data["events"] == 15


def test_other_models_can_add_a_row_or_doubt_one_but_not_remove_it():
    samples = [
        sample("a", names=["Ann Reyes", "Bo Lindqvist"]),
        sample("b", names=["Chidi Okafor", "Ann Reyes", "Dee Park"]),
        sample("c", names=["Chidi Okafor", "Ann Reyes"]),
    ]
    result = llmconf.score(NAMES, "Chidi Okafor, Ann Reyes, Bo Lindqvist, Dee Park", samples)
    assert result.data["names"] == ["Chidi Okafor", "Ann Reyes", "Bo Lindqvist"]
    assert "against_majority" in [reason.code for reason in result.fields["names[2]"].reasons]


@pytest.mark.parametrize("lost", [{"content": "", "failure": "failed"}, {"content": "Sorry"}])
def test_a_model_that_gave_no_answer_is_not_dissent(lost):
    answered = [sample("a", events=12, size=40)] * 2
    alone = llmconf.score(SCHEMA, "12 of 40", answered)
    with_lost = llmconf.score(SCHEMA, "12 of 40", [*answered, lost | {"model": "b"}])
    assert with_lost.fields["events"].confidence == alone.fields["events"].confidence


def trial(number):
    """Return a text that prints a right and a wrong number for each field, and those numbers."""
    draw = random.Random(number)
    events, size, other_events, other_size = numbers = draw.sample(range(10, 900), 4)
    text = f"Trial {number}: " + ", ".join(map(str, draw.sample(numbers, 4)))
    return text, {"events": events, "size": size}, {"events": other_events, "size": other_size}


@pytest.fixture(scope="module")
def store():
    """Model a is nearly always right about the events, b about the size, and c copies a's mistakes."""
    draw = random.Random(0)
    with llmconf.Store(":memory:") as store:
        for number in range(70):
            text, right, wrong = trial(number)
            of_a = {"events": right["events"], "size": draw.choice([right, wrong])["size"]}
            of_b = {"events": draw.choice([right, wrong])["events"], "size": right["size"]}
            samples = [sample("a", **of_a), sample("b", **of_b), sample("c", **of_a)]
            store.record_outcome(llmconf.score(SCHEMA, text, samples, store=store).id, truth=right)
        store.fit()
        yield store


@pytest.mark.parametrize("order", ["ab", "ba", "abc", "cab"])
def test_a_fit_takes_each_field_from_the_model_with_the_better_record(store, order):
    text, right, wrong = trial(1000)
    of_a, of_b = right | {"size": wrong["size"]}, right | {"events": wrong["events"]}
    samples = [sample(model, **(of_b if model == "b" else of_a)) for model in order]
    assert llmconf.score(SCHEMA, text, samples, store=store).data == right


def test_a_lone_model_is_trusted_as_far_as_its_record_in_the_field(store):
    text, right, _ = trial(1001)
    of_a, of_b = (llmconf.score(SCHEMA, text, [sample(model, **right)], store=store).fields for model in "ab")
    assert of_a["events"].confidence > of_b["events"].confidence
    assert of_a["size"].confidence < of_b["size"].confidence


def test_a_new_model_does_not_overrule_a_good_record(store):
    text, right, wrong = trial(1002)
    result = llmconf.score(SCHEMA, text, [sample("new", **wrong), sample("b", **right)], store=store)
    assert result.data["size"] == right["size"]


def test_a_record_with_few_labels_in_a_field_stays_near_that_of_the_class():
    many, one_wrong = np.array([90.0, 100, 40, 50]), np.array([0.0, 1, 0, 1])
    poor = np.array([50.0, 100, 5, 50])
    records = SourceRecords({("a", "v1"): {"size": many, "events": one_wrong}, ("b", "v1"): {"size": poor}})
    rare, common, of_b = (
        records.of(("a", "v1"), "events"),
        records.of(("a", "v1"), "size"),
        records.of(("b", "v1"), "size"),
    )
    assert of_b.overall < rare.overall < common.overall
    assert records.of(("a", "v2"), "size") == common
    assert records.of(("new", "v1"), "size") == of_b


def test_records_are_stored_as_plain_json_and_damage_is_refused():
    source = {"model": "a", "prompt": "", "fields": {"size": [9.0, 10.0, 1.0, 2.0]}}
    stored = prior().to_json() | {"sources": [source]}
    assert json.loads(json.dumps(Calibrator.from_json(stored).to_json())) == stored
    with pytest.raises(StoreError, match="damaged"):
        Calibrator.from_json(stored | {"sources": [source | {"fields": {"size": [1, "2"]}}]})


@pytest.fixture(scope="module")
def routed():
    """Model b is always right, and the two samples of model a share a wrong size in every other document."""
    with llmconf.Store(":memory:") as store:
        for number in range(100):
            text, right, wrong = trial(number)
            of_a = right | {"size": wrong["size"]} if number % 2 else right
            samples = [sample("a", **of_a)] * 2 + [sample("b", **right)]
            store.record_outcome(llmconf.score(SCHEMA, text, samples, store=store).id, truth=right)
        store.fit()
        store.set_threshold("Trial", review_cost=1, error_cost=2, audit_rate=1e-9)
        yield store


def test_a_better_models_value_wins_against_the_majority_and_is_accepted_once_shown_safe(routed):
    text, right, wrong = trial(1003)
    samples = [sample("a", **right | {"size": wrong["size"]})] * 2 + [sample("b", **right)]
    size = llmconf.score(SCHEMA, text, samples, store=routed).fields["size"]
    assert (size.value, size.decision) == (right["size"], "accept")
    assert size.confidence > 0.8


def test_a_worse_models_value_is_not_accepted_against_the_majority_even_if_the_text_has_it(routed):
    text, right, _ = trial(1004)
    samples = [sample("a", **right)] + [sample("b", **right | {"size": 123456})] * 2
    size = llmconf.score(SCHEMA, text, samples, store=routed).fields["size"]
    assert size.value == 123456 or size.decision == "review"


def test_a_value_that_only_a_new_model_gave_goes_to_review(routed):
    text, right, _ = trial(1005)
    known, renamed = (
        llmconf.score(SCHEMA, text, [sample(model, **right)] * 3, store=routed).fields["events"]
        for model in ("b", "b-2")
    )
    assert (known.decision, renamed.decision) == ("accept", "review")
    assert "unseen_in_training" in [reason.code for reason in renamed.reasons]


def test_a_documents_records_in_training_do_not_depend_on_its_own_labels(store):
    examples, reviews, _ = load_examples(store._database, "Trial", store._database.pipelines("Trial")[0])
    measurement = examples[0].measurement
    flipped = measurement.all_samples._replace(correct=1 - measurement.all_samples.correct)
    relabelled = [replace(examples[0], measurement=measurement._replace(all_samples=flipped)), *examples[1:]]
    words = ContextWords.learn([example.words for example in examples])
    before, after = (training_matrices(each, reviews.history, words) for each in (examples, relabelled))
    assert np.array_equal(before[0][0], after[0][0], equal_nan=True)
    assert not np.array_equal(before[1][0], after[1][0], equal_nan=True)


@pytest.mark.parametrize(("first", "other", "winner"), [(0.2, 0.4, 0), (0.1, 0.4, 1), (0.4, 0.55, 1)])
def test_between_two_unlikely_values_the_first_models_stays(store, first, other, winner):
    examples, _, _ = load_examples(store._database, "Trial", store._database.pipelines("Trial")[0])
    table = replace(examples[0].all_samples.table, path_numbers=[0, 0], votes=[1, 1], voters=[1, 2], mends=())
    assert winning_rows(table, [first, other], by_votes=False) == [winner]
