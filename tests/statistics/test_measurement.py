import math

import numpy as np
import pytest
from sklearn.calibration import calibration_curve
from sklearn.metrics import brier_score_loss, roc_auc_score

from llmconf.calibration import metrics
from llmconf.calibration._intervals import wilson_interval
from llmconf.calibration.reliability import (
    ece_by_bins,
    flat_top,
    measure,
    noise_floor,
    reliability_curve,
)
from llmconf.errors import InputError

FIGURES = [metrics.brier, metrics.ece, metrics.mce, metrics.auroc, metrics.aurc]


def calibrated(count, seed=0, a=4, b=1):
    rng = np.random.default_rng(seed)
    confidence = rng.beta(a, b, count)
    return confidence, rng.random(count) < confidence


def test_a_case_small_enough_to_work_by_hand():
    case = [0.1, 0.2, 0.3, 0.4, 0.65, 0.7, 0.8, 0.9, 1], [0] * 4 + [1] * 5
    assert metrics.ece(*case, bins=3, strategy="width") == pytest.approx(0.138889, abs=1e-6)
    assert metrics.mce(*case, bins=3, strategy="width") == pytest.approx(0.2)
    assert metrics.brier(*case) == pytest.approx(0.0625)


def test_weighted_brier_and_auroc_match_scikit_learn_on_tied_scores():
    confidence, correct = calibrated(500)
    confidence, weight = confidence.round(1), np.random.default_rng(1).choice([0, 1, 50], 500)
    assert metrics.brier(confidence, correct, weight) == pytest.approx(
        brier_score_loss(correct, confidence, sample_weight=weight)
    )
    assert metrics.auroc(confidence, correct, weight) == pytest.approx(
        roc_auc_score(correct, confidence, sample_weight=weight)
    )


@pytest.mark.parametrize(("ours", "theirs"), [("mass", "quantile"), ("width", "uniform")])
def test_the_curve_matches_scikit_learn(ours, theirs):
    confidence, correct = calibrated(1000)
    curve = reliability_curve(confidence, correct, strategy=ours)
    right, stated = calibration_curve(correct, confidence, n_bins=10, strategy=theirs)
    assert [point.accuracy for point in curve.bins] == pytest.approx(right)
    assert [point.confidence for point in curve.bins] == pytest.approx(stated)
    assert np.histogram(confidence, curve.edges)[0].tolist() == [point.count for point in curve.bins]


@pytest.mark.parametrize("figure", FIGURES)
def test_weight_two_equals_a_repeated_row(figure):
    confidence, correct = calibrated(200)
    weight = np.random.default_rng(1).integers(0, 4, 200)
    expected = figure(confidence.repeat(weight), correct.repeat(weight))
    assert figure(confidence, correct, weight) == pytest.approx(expected)


@pytest.mark.parametrize("figure", FIGURES)
def test_the_scale_of_the_weights_changes_nothing(figure):
    confidence, correct = calibrated(200)
    weight = np.random.default_rng(1).integers(0, 4, 200)
    expected = figure(confidence.repeat(weight), correct.repeat(weight))
    assert figure(confidence, correct, weight * 8) == pytest.approx(expected)


def test_ties_do_not_collapse_the_bins():
    assert metrics.ece([1.0] * 100, [1] * 60 + [0] * 40) == pytest.approx(0.4)
    assert metrics.ece([0.8] * 150 + [1.0] * 850, [1] * 970 + [0] * 30) == pytest.approx(0.06)


def test_a_tie_group_is_accepted_whole():
    curve = metrics.risk_coverage([0.9, 0.9, 0.5, 0.1], [1, 0, 1, 0])
    assert curve.cutoff.tolist() == [0.9, 0.5, 0.1]
    assert curve.coverage.tolist() == [0.5, 0.75, 1]
    assert curve.risk == pytest.approx([1 / 2, 1 / 3, 1 / 2])
    assert curve.area == pytest.approx(1 / 4 + 1 / 12 + 1 / 8)


def test_one_kind_of_label_has_no_auroc():
    assert math.isnan(metrics.auroc([0.2, 0.9], [1, 1]))
    assert measure([0.2, 0.9], [1, 1]).auroc is None


def test_wilson_reference_values():
    assert wilson_interval(1, 50) == pytest.approx((0.929, 1), abs=5e-4)
    assert wilson_interval(0.95, 100) == pytest.approx((0.888, 0.978), abs=5e-4)


def test_neither_weights_nor_copies_within_a_document_narrow_an_interval():
    correct = np.array([1] * 95 + [0] * 5)
    heavy = reliability_curve([0.9] * 100, correct, [50] * 100)
    copied = reliability_curve([0.9] * 800, correct.repeat(8), document=np.arange(100).repeat(8))
    for curve in (heavy, copied):
        assert (curve.bins[0].low, curve.bins[0].high) == pytest.approx(wilson_interval(0.95, 100))


@pytest.mark.parametrize(("count", "expected"), [(100, 0.079), (200, 0.058), (1000, 0.026), (5000, 0.011)])
def test_the_noise_floor_matches_known_values(count, expected):
    assert noise_floor(calibrated(count, a=9)[0], bins=15).mean == pytest.approx(expected, rel=0.12)


def test_calibrated_scores_seldom_pass_the_noise_limit():
    label_sets = [calibrated(300, seed) for seed in range(100)]
    assert 1 <= sum(metrics.ece(*labels) > noise_floor(*labels).limit for labels in label_sets) <= 10


def test_noise_climbs_with_the_bin_count():
    by_bins = ece_by_bins(*calibrated(300))
    assert by_bins[30] > by_bins[5] == metrics.ece(*calibrated(300), bins=5)


def test_a_top_that_ranks_nothing_is_flagged():
    confidence, correct = calibrated(5000, a=2)
    assert flat_top(confidence, correct) is None
    capped = np.random.default_rng(1).random(5000) < np.minimum(confidence, 0.8)
    assert flat_top(confidence, capped).error == pytest.approx(0.2, abs=0.03)
    assert flat_top([0.8] * 150 + [1.0] * 850, [1] * 970 + [0] * 30).start == 1


@pytest.mark.parametrize("figure", [*FIGURES, measure])
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([], []), "empty"),
        (([0.5, 95], [1, 1]), "between 0 and 1, but entry 1 is 95"),
        (([math.nan], [1]), "between 0 and 1"),
        (([0.5], [2]), "0 or 1"),
        (([0.5, 0.5], [1]), "correct has 1 entries"),
        (([0.5], [1], [-1]), "not negative"),
        (([0.5], [1], [0]), "every weight is 0"),
        ((["high"], [1]), "numbers only"),
        (([[0.5]], [[1]]), "flat"),
    ],
)
def test_bad_input_is_named(figure, arguments, message):
    with pytest.raises(InputError, match=message):
        figure(*arguments)


def test_a_summary_is_also_a_mapping_of_its_figures():
    summary = metrics.summarize([0.5, 1.0], [1, 1])
    assert dict(summary) == {"brier": 0.125, "ece": 0.25, "auroc": None, "aurc": 0}
    assert (summary["brier"], summary.get("ece"), summary.get("mce")) == (0.125, 0.25, None)
