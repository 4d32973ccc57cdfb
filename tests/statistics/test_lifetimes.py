"""Promises over a class's whole life, on made-up scores."""

from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

from llmconf._thresholds.cutoffs import derive_threshold
from llmconf._thresholds.lifetime import next_threshold
from llmconf._thresholds.policy import Policy
from llmconf._thresholds.projection import projection
from llmconf._thresholds.refits import compare_calibrators
from llmconf.calibration._betting import DocumentSums, end_of_rise, find_rise
from tests.synthetic.lifetimes import Documents, Life, Team, broke_its_promise
from tests.synthetic.stream import World, inputs_of, reviewed

ACCURACY, MAX_ERROR = Policy(min_accuracy=0.98), Policy(0.05)


def gold_labels(documents, seed=0, **world):
    return World(**world).draw(documents, np.random.default_rng(seed))


def shares(days):
    return np.array([day.threshold.automated if day.threshold else 0 for day in days])


@pytest.mark.parametrize("size", [1, 8])
def test_a_limit_that_is_broken_is_seldom_shown_however_often_it_is_tested(size):
    # Each column is one life, in which a document is wholly right or wholly wrong.
    wrong = size * (np.random.default_rng(0).random((600, 1000)) < 0.05).astype(float)
    accepted = np.full(wrong.shape, float(size))
    looks = [DocumentSums(wrong[:end], *[accepted[:end]] * 3) for end in range(25, 601, 25)]
    assert 0 < np.any([sums.shows(0.05, 0.05) for sums in looks], axis=0).mean() <= 0.05


def test_a_broken_limit_is_seldom_shown_by_documents_of_very_different_sizes():
    rng = np.random.default_rng(0)
    accepted = np.ceil(10 * rng.lognormal(-0.5, 1, (400, 2000)))
    wrong = accepted * (rng.random(accepted.shape) < 0.05)
    looks = [DocumentSums(wrong[:end], *[accepted[:end]] * 3) for end in range(50, 401, 25)]
    assert 0 < np.any([sums.shows(0.05, 0.05) for sums in looks], axis=0).mean() <= 0.05


def test_the_search_starts_at_the_lowest_cutoff_that_is_nearly_as_likely_to_pass():
    labels = gold_labels(75, ease=20)
    position = np.arange(len(labels.correct))
    # The only error is among the surest fields, which cannot show the limit by themselves.
    labels = replace(labels, correct=1.0 * (position > 0), confidence=np.where(position % 6, 0.987, 0.999))
    assert next_threshold(MAX_ERROR, inputs_of(labels), None).coverage == 1


@pytest.mark.parametrize("gold", [0, 300])
def test_a_limit_is_shown_although_the_confidences_are_too_high(gold):
    team = Team(days=1 if gold else 16, per_day=50, gold=gold)
    lives = [Life(MAX_ERROR, World(overconfidence=1), team, seed).run() for seed in range(10)]
    assert sum(days[-1].accepted > 0 for days in lives) >= 7


def test_a_limit_is_shown_although_every_confidence_is_close_to_it():
    labels = gold_labels(1500, ease=20)
    rng = np.random.default_rng(0)
    confidence = rng.uniform(0.96, 0.966, len(labels.correct))
    labels = replace(labels, confidence=confidence, correct=1.0 * (rng.random(len(confidence)) < confidence))
    assert derive_threshold(MAX_ERROR, labels, 0.05, repeated=True).coverage == 1


def test_betting_needs_few_more_right_documents_than_a_single_test():
    def bound(documents):
        return DocumentSums.of_counts(np.zeros(documents), np.full(documents, 6.0)).upper_bound(0.05)[0]

    assert bound(58) > 0.05 > bound(63)


def test_a_rise_is_found_where_it_starts_and_where_it_ends():
    wrong, accepted = np.zeros(400), np.full(400, 4.0)
    wrong[100] = 4
    assert find_rise(wrong[:101], accepted[:101], 0.03) is None
    wrong[200:220] = 2
    assert find_rise(wrong[:220], accepted[:220], 0.03) == (200, 40, 80)
    assert find_rise(wrong, accepted, 0.03) is None
    assert end_of_rise(wrong[200:], accepted[200:], 0.02) == 20
    assert end_of_rise(wrong[200:220], accepted[200:220], 0.02) == 0


@pytest.mark.parametrize("policy", [ACCURACY, MAX_ERROR])
@pytest.mark.parametrize("lag", [0, 3])
def test_automation_starts_stays_and_keeps_the_promise(policy, lag):
    population = Documents(World(), 3000, np.random.default_rng(99))
    for seed in range(2):
        days = Life(policy, World(), Team(days=16, lag=lag), seed).run()
        assert not broke_its_promise(policy, days, population)
        assert (shares(days) >= 0.8 * np.maximum.accumulate(shares(days))).all()
        assert shares(days)[-1] > 0.3
        assert policy is MAX_ERROR or shares(days)[1 + lag] > 0


def test_audits_that_are_skipped_when_they_are_wrong_raise_nothing():
    days = Life(ACCURACY, World(wrecked=0.08, ease=6), Team(days=12, skips_errors=1), 0).run()
    assert sum(day.wrong for day in days) <= 0.02 * sum(day.count for day in days)
    assert shares(days).max() < 0.3


@pytest.mark.parametrize("policy", [ACCURACY, replace(MAX_ERROR, audit_rate=0.2)])
def test_nightly_fits_follow_a_passing_drift_down_and_up_again(policy):
    days = shares(Life(policy, World(), Team(days=26, gold=300, drift=(2, 7, 0.4)), 0).run())
    assert days[6] < 0.15 * days[1]
    assert days[-1] > 0.7 * days[1]


@pytest.mark.parametrize("policy", [ACCURACY, MAX_ERROR])
def test_a_calibrator_that_ranks_worse_is_not_activated(policy):
    labels = gold_labels(400)
    in_use = next_threshold(policy, inputs_of(labels), None)
    shuffled = replace(labels, confidence=np.random.default_rng(0).permutation(labels.confidence))
    compared = compare_calibrators(policy, inputs_of(labels), inputs_of(shuffled), in_use)
    assert (compared.new_is_better, compared.kept.cutoffs) == (False, in_use.cutoffs)
    in_use = next_threshold(policy, inputs_of(shuffled), None)
    assert compare_calibrators(policy, inputs_of(shuffled), inputs_of(labels), in_use).new_is_better


def test_setting_a_policy_again_does_not_spend_the_risk_again():
    labels = gold_labels(89, wrecked=0.1)
    threshold = next_threshold(MAX_ERROR, inputs_of(labels), None)
    assert (threshold.qualifies, threshold.standing.risk) == (False, 0.01)
    spotless = inputs_of(replace(labels, correct=np.ones(89 * 6), confidence=np.full(89 * 6, 0.99)))
    assert next_threshold(MAX_ERROR, spotless, None).qualifies
    assert not next_threshold(replace(MAX_ERROR, seed=1), spotless, threshold).qualifies


@pytest.mark.parametrize("policy", [ACCURACY, MAX_ERROR])
@pytest.mark.parametrize("is_right", [True, False])
def test_a_field_that_is_labelled_late_must_show_the_limit_itself(policy, is_right):
    labels = gold_labels(3000, ease=5)
    in_use = next_threshold(policy, inputs_of(labels.of_fields(["f1", "f2", "f3", "f4", "f5"])), None)
    is_late = labels.field == "f0"
    labels.weight[is_late & (labels.document < 2700)] = 0
    labels.confidence[is_late], labels.correct[is_late] = (
        0.999,
        is_right | (labels.document[is_late] % 10 > 0),
    )
    assert ("f0" in next_threshold(policy, inputs_of(labels), in_use).cutoffs) == is_right


def test_near_copies_count_as_one_document_for_an_accuracy_target():
    labels = gold_labels(300)
    copies = replace(labels, document_group=np.arange(300) // 15)
    alone, grouped = (next_threshold(ACCURACY, inputs_of(each), None) for each in (labels, copies))
    assert grouped.automated < 0.4 * alone.automated


def test_documents_of_which_nothing_was_accepted_do_not_dilute_an_accuracy_target():
    """These labels do not say at what audit rates they were taken, as in an export of the first release."""
    full = gold_labels(4000, fields=1, wrecked=0.05)
    threshold = next_threshold(
        ACCURACY, inputs_of(reviewed(full, np.random.default_rng(0), audit=0.05)), None
    )
    passes = full.confidence >= threshold.cutoff("f0")
    assert 0 < np.mean(passes * (1 - full.correct)) * (1 - threshold.audit_rate) <= 0.02


@pytest.mark.parametrize("policy", [ACCURACY, MAX_ERROR])
def test_the_projection_is_near_what_happens(policy):
    gaps = []
    for seed in range(3):
        life = Life(policy, World(), Team(days=2), seed)
        life.run()
        steps = dict(islice(projection(policy, life.inputs(life.model), life.threshold), 30))
        assert list(steps.values()) == sorted(steps.values())
        documents = min(steps, key=lambda more: abs(more - 350))
        gaps.append(steps[documents] - shares(Life(policy, World(), Team(days=17), seed).run())[-1])
    assert abs(np.mean(gaps)) < 0.1
