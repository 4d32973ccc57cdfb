"""A promise holds although the documents that go wholly wrong are the ones with the most confident fields."""

from dataclasses import replace

import numpy as np
import pytest

from llmconf._thresholds.lifetime import next_threshold
from llmconf._thresholds.policy import Policy
from llmconf._thresholds.projection import projection
from llmconf.calibration._betting import DocumentSums, sum_by_document
from tests.synthetic.lifetimes import Documents, Life, Team, broke_its_promise
from tests.synthetic.stream import World, inputs_of

ACCURACY, MAX_ERROR = Policy(min_accuracy=0.98), Policy(0.05)


def half_confident(*counts_and_lengths):
    """Documents in which every other field is confident and right, and the rest are doubtful and wrong."""
    rng = np.random.default_rng(0)
    first, *others = (World(length, ease=20).draw(count, rng) for count, length in counts_and_lengths)
    labels = sum(others, first)
    right = np.arange(len(labels.correct)) % 2 == 0
    field = np.full(len(right), "rows[]")
    return replace(labels, confidence=np.where(right, 0.999, 0.01), correct=1.0 * right, field=field)


def test_the_bets_allow_for_a_document_that_is_wrong_in_more_fields_than_any_had_accepted():
    scores = half_confident((300, 10)).field_scores()
    bound = sum_by_document(scores, np.array([0.9])).upper_bound(0.05)[0]
    # 1% of the documents may have been missed, and each would add 10 wrong fields to the usual 5 right ones.
    assert bound == pytest.approx(0.01 * 10 / 5, rel=0.06)


def test_half_the_confident_fields_need_twice_the_documents():
    def first_threshold(documents):
        return next_threshold(MAX_ERROR, inputs_of(half_confident((documents, 10))), None)

    assert not first_threshold(110).qualifies
    assert first_threshold(135).coverage == 0.5


def test_the_forecast_expects_that_wait():
    inputs = inputs_of(half_confident((60, 10)))
    steps = projection(MAX_ERROR, inputs, next_threshold(MAX_ERROR, inputs, None))
    assert 60 <= next(documents for documents, share in steps if share > 0) <= 100


def test_the_longest_documents_count_in_full_whatever_share_of_them_was_confident():
    threshold = next_threshold(ACCURACY, inputs_of(half_confident((96, 10), (4, 14))), None)
    three_longest = 3 * 14 / (96 * 10 + 4 * 14)
    assert 1 - threshold.standing.audit_rate == pytest.approx(0.02 / three_longest, abs=0.02)


@pytest.mark.parametrize(("policy", "wrecked"), [(ACCURACY, 0.035), (MAX_ERROR, 0.0162)])
def test_the_promise_holds_when_rare_documents_are_confident_and_wholly_wrong(policy, wrecked):
    world = World(10, ease=12, doubtful=0.7, wrecked=wrecked)
    population = Documents(world, 4000, np.random.default_rng(99))
    assert population.chance_wrong[population.logit > 0].mean() > 0.05
    lives = [Life(policy, world, Team(days=5, per_day=40), seed).run() for seed in range(60)]
    assert sum(broke_its_promise(policy, days, population) for days in lives) <= 5


@pytest.mark.filterwarnings("error")
def test_a_bet_loses_no_more_than_its_stake_on_a_long_document_with_few_confident_fields():
    accepted, size = np.full((2001, 1), 4.0), np.full((2001, 1), 4.0)
    wrong = np.zeros((2001, 1))
    accepted[0], wrong[0], size[0] = 20, 20, 500
    sums = DocumentSums(wrong, accepted, accepted, size)
    assert sums.shows(0.05, 0.05).all()
    assert 20 / 8020 < sums.upper_bound(0.05)[0] < 0.05
