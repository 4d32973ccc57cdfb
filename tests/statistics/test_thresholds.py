import json
import math
from dataclasses import replace

import numpy as np
import pytest

from llmconf._thresholds.cutoffs import Backlog, derive_threshold, passing
from llmconf._thresholds.lifetime import next_threshold
from llmconf._thresholds.policy import Policy, Threshold, route
from llmconf.calibration._intervals import sum_by_cutoff
from llmconf.calibration._scores import checked
from llmconf.calibration.bounds import error_bound
from llmconf.errors import InputError
from tests.synthetic.stream import World, inputs_of, reviewed


def gold_labels(documents, seed=0, **world):
    return World(**world).draw(documents, np.random.default_rng(seed))


@pytest.mark.parametrize(
    ("wrong", "count", "expected"), [(0, 100, 0.029513), (2, 200, 0.031143), (10, 1000, 0.016903)]
)
def test_the_bound_is_clopper_pearson_on_documents(wrong, count, expected):
    correct = np.arange(count) >= wrong
    assert error_bound(correct) == pytest.approx(expected, abs=1e-6)
    assert error_bound(correct, np.full(count, 50)) == pytest.approx(expected, abs=1e-6)
    assert error_bound(correct.repeat(7), document=np.arange(count).repeat(7)) == pytest.approx(
        expected, abs=1e-6
    )


def test_eighty_audits_without_errors_do_not_show_two_percent():
    assert error_bound(np.ones(1080), [1] * 1000 + [50] * 80) > 0.02


def test_the_sums_by_cutoff_equal_a_direct_count():
    labels = reviewed(gold_labels(200), np.random.default_rng(0), audit=0.3)
    sums = sum_by_cutoff(
        checked(labels.confidence, labels.correct, labels.weight, labels.document), np.array([0.8])
    )
    accepted = labels.weight * (labels.confidence >= 0.8)
    a, e = (np.bincount(labels.document, part) for part in (accepted, accepted * (1 - labels.correct)))
    assert np.ravel(list(vars(sums).values())) == pytest.approx([a.sum(), e.sum(), a @ a, e @ e, a @ e])


def test_a_threshold_says_what_to_expect():
    labels = gold_labels(500)
    threshold = derive_threshold(Policy(0.05), labels)
    accepted = labels.confidence >= threshold.cutoff("f0")
    assert threshold.error == pytest.approx(1 - labels.correct[accepted].mean())
    assert threshold.error < threshold.bound <= 0.05
    assert f"review {1 - 0.98 * accepted.mean():.1%} of fields" in threshold.message


def test_a_threshold_survives_json():
    threshold = derive_threshold(Policy(0.05), gold_labels(500))
    assert Threshold.from_json(json.loads(json.dumps(threshold.to_json()))) == threshold


def test_a_field_without_labels_is_never_accepted():
    threshold = derive_threshold(Policy(0.05), gold_labels(500))
    assert threshold.cutoff("unseen") == math.inf
    assert [routing.chance for routing in route(threshold, ["f0", "unseen"], [1.0, 1.0], 1.0, "a")] == [
        0.02,
        1,
    ]


def test_errors_at_the_very_top_do_not_end_the_search():
    labels = gold_labels(500)
    labels.correct[np.argsort(labels.confidence)[-5:]] = 0
    assert derive_threshold(Policy(0.05), labels).coverage > 0.6


def test_the_estimate_of_labels_needed_is_about_right():
    thresholds = [derive_threshold(Policy(0.02), gold_labels(40, seed)) for seed in range(15)]
    assert not any(threshold.qualifies for threshold in thresholds)
    assert "More labelled documents are needed" in thresholds[0].message
    documents = 40 + int(np.median([threshold.labels_needed for threshold in thresholds])) // 6

    def qualified(count):
        # The first test has taken most of the risk, so later ones bet with the rest.
        labels = (gold_labels(count, seed) for seed in range(15))
        return sum(derive_threshold(Policy(0.02), each, 0.01, repeated=True).qualifies for each in labels)

    assert qualified(documents // 2) <= 3
    assert qualified(documents) >= 8


def test_a_limit_out_of_reach_says_so():
    assert "wrong too often" in derive_threshold(Policy(0.01), gold_labels(2000, wrecked=0.1)).message


def test_named_fields_get_tighter_cutoffs_and_fail_alone():
    threshold = derive_threshold(Policy(0.05, field_limits={"f0": 0.02, "f1": 0.0005}), gold_labels(6000))
    assert threshold.cutoff("f2") < threshold.cutoff("f0") < threshold.cutoff("f1") == math.inf
    assert "No threshold qualifies for f1" in threshold.message


def test_named_fields_share_the_risk():
    """65 documents without errors show 5% at 95% confidence, but not at 97.5%."""
    labels = replace(gold_labels(65, fields=2), correct=np.ones(130), confidence=np.full(130, 0.999))
    assert derive_threshold(Policy(0.05), labels).qualifies
    assert not derive_threshold(Policy(0.05, field_limits={"f0": 0.05}), labels).qualifies


def test_a_named_field_also_binds_whole_documents():
    labels = gold_labels(6000, fields=3)
    loose, tight = (
        derive_threshold(Policy(0.2, "document", limits), labels) for limits in ({}, {"f0": 0.03})
    )
    assert tight.cutoff("f1") > loose.cutoff("f1")
    assert 1 - labels.correct[passing(labels, tight) & (labels.field == "f0")].mean() < 0.03


def test_a_few_heavy_audits_do_not_cost_a_class_its_threshold():
    labels = reviewed(gold_labels(800), np.random.default_rng(0), gold=300)
    assert derive_threshold(Policy(0.05), labels).coverage > 0.55


def test_bad_audits_outweigh_good_older_labels():
    old, new = gold_labels(600), gold_labels(2000, seed=1, wrecked=0.15)
    old, new = (
        replace(part, document_key=np.zeros((len(part.document_weight), 2), int)) for part in (old, new)
    )
    assert not derive_threshold(Policy(0.05), old + reviewed(new, np.random.default_rng(0))).qualifies


def first_threshold(policy, labels, *backlog):
    return next_threshold(policy, inputs_of(labels, *backlog), None)


def test_many_unanswered_audits_block_a_bound():
    labels = gold_labels(500)
    assert first_threshold(Policy(0.05), labels, Backlog(400, 40, overdue_audits=40)).qualifies
    assert first_threshold(Policy(0.05), labels, Backlog(100, 40, overdue_audits=0)).qualifies
    blocked = first_threshold(Policy(0.05), labels, Backlog(100, 40, overdue_audits=40))
    assert not blocked.qualifies
    assert "40 of 100 audited fields have no answer" in blocked.message


def test_audits_answered_ahead_of_the_reviews_do_not_dilute_the_low_scores():
    labels = reviewed(gold_labels(6000), np.random.default_rng(0), audit=0.1)
    labels.weight[(labels.weight == 1) & (labels.document >= 600)] = 0
    unaware = derive_threshold(Policy(0.05), labels)
    aware = first_threshold(Policy(0.05), labels, Backlog(audits=2000, reviews=10_000, open_reviews=9000))
    fresh = gold_labels(30_000, seed=1)
    errors = [1 - fresh.correct[passing(fresh, threshold)].mean() for threshold in (aware, unaware)]
    assert errors[0] < 0.05 < errors[1]


def test_costs_accept_where_an_error_is_cheaper_than_a_review():
    assert derive_threshold(Policy(review_cost=0.5, error_cost=10), gold_labels(50)).cutoff(
        "f0"
    ) == pytest.approx(0.95)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "give either"),
        ({"max_error": 0.1, "review_cost": 1, "error_cost": 2}, "give either"),
        ({"max_error": 2}, "0.02 means 2%"),
        ({"max_error": math.nan}, "above 0"),
        ({"review_cost": 1}, "both"),
        ({"min_accuracy": 0.98, "max_error": 0.1}, "give either"),
        ({"min_accuracy": 98}, "0.98 means 98%"),
        ({"min_accuracy": 0.02}, "0.98 means 98%"),
        ({"min_accuracy": 1}, "below 1"),
        ({"min_accuracy": "0.98"}, "0.98 means 98%"),
        ({"min_accuracy": 0.98, "field_limits": {"total": 0.01}}, "named fields"),
        ({"max_error": 0.1, "audit_rate": 0}, "audit rate"),
        ({"max_error": 0.1, "per": "page"}, "per must"),
        ({"max_error": 0.1, "field_limits": {"total": 0.2}}, "tighter"),
    ],
)
def test_a_bad_policy_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        Policy(**options)


def audits(key, count=100, **policy):
    threshold = Threshold(Policy(0.05, **policy), "", {"a": 0.9})
    return [routed.audit for routed in route(threshold, ["a"] * count, [0.95] * count, 0.95, key)]


def test_audits_take_two_percent_reproducibly():
    chosen = [audits(str(number)) for number in range(500)]
    assert np.mean(chosen) == pytest.approx(0.02, abs=0.002)
    assert chosen == [audits(str(number), 130)[:100] for number in range(500)]
    assert chosen != [audits(str(number), seed=1) for number in range(500)]


def test_a_whole_document_policy_audits_whole_documents():
    counts = [sum(audits(str(number), 5, per="document")) for number in range(3000)]
    assert set(counts) == {0, 5}
    assert np.mean(counts) / 5 == pytest.approx(0.02, abs=0.007)


def test_the_chance_of_review_is_given_with_each_decision():
    always = Threshold(Policy(0.05, audit_rate=1), "", {"a": 0.9})
    assert route(always, ["a", "a"], [0.9, 0.89], 0.5, "x") == [("review", True, 1), ("review", False, 1)]
    assert route(None, ["a"], [1.0], 1.0, "x") == [("review", False, 1)]
    whole = Threshold(Policy(0.05, "document"), "", {"a": 0.9})
    assert route(whole, ["a"], [0.99], 0.8, "x") == [("review", False, 1)]


@pytest.mark.parametrize(
    "policy", [Policy(0.05), Policy(0.2, "document"), Policy(0.1, field_limits={"f0": 0.05})]
)
def test_good_older_labels_do_not_hide_errors_in_the_newest(policy):
    labels, number = gold_labels(2000), np.arange(2000)
    assert first_threshold(policy, labels).cutoffs == derive_threshold(policy, labels).cutoffs

    def with_errors(among):
        wrecked = among & (number % 2 == 0)
        correct, document_correct = (
            labels.correct * ~wrecked[labels.document],
            labels.document_correct * ~wrecked,
        )
        return replace(labels, correct=correct, document_correct=document_correct)

    assert derive_threshold(policy, with_errors(number >= 1900)).qualifies
    threshold = first_threshold(policy, with_errors(number >= 1900))
    assert (threshold.qualifies, threshold.state) == (False, "tightened")
    assert "of the newest labelled" in threshold.message
    assert first_threshold(policy, with_errors(number < 100)).qualifies


def test_however_loose_the_limit_a_likely_error_is_not_accepted():
    assert gold_labels(400).confidence.min() < 0.5
    assert set(derive_threshold(Policy(0.4), gold_labels(400)).cutoffs.values()) == {0.5}
