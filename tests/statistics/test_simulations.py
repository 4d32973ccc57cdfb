"""Short runs of tests/synthetic/simulations.py."""

import pytest

from tests.synthetic import simulations
from tests.synthetic.simulations import BOUND_CASES, STABLE_CASES, Case
from tests.synthetic.stream import World


@pytest.mark.parametrize("name", ["correlated fields", "low scores and a 10% audit"])
def test_the_bound_holds_and_still_accepts_most_fields(name):
    failed, _, accepted = simulations.bound(BOUND_CASES[name], 40)
    assert failed <= 0.05
    assert accepted > 0.5


@pytest.mark.parametrize("name", ["4% of documents wholly wrong", "2% audit, no cutoff is safe"])
def test_the_bound_is_not_fooled_by_luck(name):
    assert simulations.bound(BOUND_CASES[name], 40)[0] <= 0.1


def test_weights_take_the_bias_of_review_out_of_the_platt_map():
    weighted, unweighted = simulations.platt_recovery(3)
    assert weighted < 0.02 < 0.05 < unweighted


def test_weights_take_the_bias_of_review_out_of_the_class_model():
    weighted, unweighted = simulations.class_model_recovery(800, audit=0.2)
    assert weighted < 0.7 * unweighted


def test_stable_windows_seldom_alarm():
    assert simulations.alarms(STABLE_CASES["500 documents"], 20) <= 0.05


def test_harder_documents_alarm_without_labels():
    assert simulations.alarms(Case(World(), 100), 5, World(ease=2), answered=False) == 1
