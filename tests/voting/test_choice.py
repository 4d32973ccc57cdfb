"""Which candidate is returned, in a call and in held-out evaluation."""

import json
from dataclasses import replace

import numpy as np
import pytest

import llmconf
from llmconf._scoring.cache import built_in_prior
from llmconf._scoring.candidates import score_candidates
from llmconf._scoring.choice import winning_rows
from llmconf._scoring.job import make_job, recorded_pipeline
from llmconf._scoring.options import Options
from llmconf._scoring.reasons import ReasonFeatures, reasons_for
from llmconf._scoring.results import field_results
from llmconf._signals.history import History, review_of
from llmconf._thresholds.policy import Policy, Threshold
from llmconf._voting.parsing import parse_samples
from llmconf._voting.tally import tally_votes
from llmconf._voting.votes import Origin
from llmconf.calibration._model.calibrator import prior
from llmconf.training._cross_validation import cross_validate
from llmconf.training._fit import load_examples
from tests.scoring.receipts import SCHEMA, label
from tests.signals.support import DATE, NUMBER, TEXT, rows, schema

BILL = schema(shop=TEXT, day=DATE, items=rows(price=NUMBER), total=NUMBER | {"minimum": 0})
BILL_TEXT = "Kiln Yard\n15/03/2024\nTea 2.00\nTotal 41.20"
IN_TEXT = {"shop": "Kiln Yard", "day": "2024-03-15", "items[0].price": 2, "total": 41.2}


def misread_sample():
    content = json.dumps({"shop": "Kiln Yord", "day": "2024-03-16", "items": [{"price": 7}], "total": 47.2})
    return llmconf.Sample(content, [(content, -0.1)], {"total": "Total"}, {"total": 0.9})


@pytest.fixture
def job():
    rule = llmconf.Rule("small", "total", lambda data: data["total"] < 45)
    document = llmconf.Document(BILL_TEXT, [(0, 4, 0.9), (36, 41, 0.8)])
    return make_job(BILL, document, Options(rules=[rule], signals={"mine": lambda *_: 0.5}))


@pytest.fixture
def scored(job):
    """Three samples that misread every value, with what the text says added as candidates."""
    parsed, _, _ = parse_samples(job.schema, [misread_sample()] * 3)
    tally = tally_votes(job.schema.root, parsed, job.user_code.same)
    history = History()
    for field in tally.fields:
        if field.path in IN_TEXT:
            added = field.add_candidate(IN_TEXT[field.path], Origin.TEXT)
            history.add([review_of(field.node, added.value, added.value, correct=True)])
    active = built_in_prior(recorded_pipeline(job))
    return score_candidates(job, active, lambda table: table.matrix(history, active.context_words), tally, 3)


def added_candidates(scored):
    return [candidate for candidate in scored.context.candidates if candidate.origin is Origin.TEXT]


def features_of(scored, candidate):
    return dict(zip(scored.columns, scored.matrix[candidate.index], strict=True))


def test_a_candidate_with_no_votes_is_measured_by_every_signal(scored):
    assert [candidate.value for candidate in added_candidates(scored)] == list(IN_TEXT.values())
    for candidate in added_candidates(scored):
        features = features_of(scored, candidate)
        assert [features[name] for name in ("agreement", "grounding", "history", "user:mine")] == [
            0,
            1,
            1,
            0.5,
        ]
        assert np.isnan([features[name] for name in ("token_probability", "self_report", "citation")]).all()
        assert 0 < scored.probabilities[candidate.index] < 1
    assert (features["rules"], features["ocr"]) == (1, 0.8)


def test_a_candidate_with_no_votes_has_reasons(scored):
    total = added_candidates(scored)[-1]
    features = features_of(scored, total)
    named = ReasonFeatures._make(features[name] for name in ReasonFeatures._fields)
    outvoted, reason = reasons_for(scored.context, total, named, 0.5)
    assert outvoted.code == "against_majority"
    assert (reason, reason.code) == ("3 of 3 samples read 47.2", "other_value")


def test_the_prior_only_offers_what_the_text_has(job, scored):
    fields, _ = field_results(scored, built_in_prior(recorded_pipeline(job)), "id", may_accept=True)
    assert scored.assemble() == json.loads(misread_sample().content)
    offered = [other for field in fields.values() for other in field.alternatives]
    assert [(other.value, other.votes, other.origin) for other in offered] == [
        ("Kiln Yard", 0, "text"),
        ("2024-03-15", 0, "text"),
        (2, 0, "text"),
        (41.2, 0, "text"),
    ]
    assert "other_value" not in {reason.code for field in fields.values() for reason in field.reasons}


@pytest.mark.parametrize(
    ("votes", "by_votes", "has_fallback_sample", "winner"),
    [
        ([3, 2], False, False, 1),
        ([3, 2], True, False, 0),
        ([2, 2], True, False, 1),
        ([1, 4], False, True, 0),
        ([5, 0], False, False, 0),
    ],
)
def test_when_the_more_probable_candidate_wins(scored, votes, by_votes, has_fallback_sample, winner):
    table = replace(scored.table, path_numbers=[0, 0], votes=votes, has_fallback_sample=has_fallback_sample)
    assert winning_rows(table, [0.1, 0.8], by_votes=by_votes) == [winner]


def evaluate(store, **options):
    examples, reviews, _ = load_examples(store._database, "Receipt", store._database.pipelines("Receipt")[0])
    new, _ = cross_validate(examples, reviews.history, prior(), prior(), **options)
    return new.heldout


def test_the_figures_of_the_prior_are_those_of_the_values_that_it_returned():
    with llmconf.Store(":memory:") as store:
        for number in range(11, 21):
            truth = {"shop": "Oast", "total": number}
            samples = [json.dumps(truth | {"total": 987.65})] * 3 + [json.dumps(truth)] * 2
            result = llmconf.score(SCHEMA, f"Oast\nTotal {number}.00", samples, store=store)
            assert result.data["total"] == 987.65
            store.record_outcome(result.id, truth=truth, source="gold")
        heldout = evaluate(store)
    totals = heldout.field == "total"
    assert not heldout.before_correct[totals].any()
    assert heldout.correct[totals].all()


def test_held_out_documents_get_a_second_sample_near_a_cutoff():
    with llmconf.Store(":memory:") as store:
        label(store, range(20), 0.0, n_samples="auto")
        without_cutoffs = evaluate(store, adaptive=True)
        # The first entry is the first document's shop.
        threshold = Threshold(Policy(max_error=0.1), "", {"shop": without_cutoffs.confidence[0]})
        with_cutoffs = evaluate(store, adaptive=True, threshold=threshold)
    # A lone sample has no agreement, which is the first signal.
    assert np.isnan(without_cutoffs.signals[0, 0])
    assert with_cutoffs.signals[0, 0] == 1
