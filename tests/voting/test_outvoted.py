"""A value that is returned against the vote always goes to a person."""

import json
import random

import pytest

import llmconf
from llmconf._schema import compile_schema
from llmconf._signals.feature_table import MAX_OUTVOTED_CONFIDENCE
from llmconf._voting.parsing import parse_samples
from llmconf._voting.tally import tally_votes
from tests.signals.support import NUMBER, TEXT, rows, sample, schema

METER = schema(reading={"type": ["number", "null"]}) | {"title": "Meter"}
POLICIES = [
    {"max_error": 0.3},
    {"max_error": 0.3, "per": "document"},
    {"review_cost": 1, "error_cost": 1},
    {"review_cost": 1, "error_cost": 2, "per": "document"},
]


def read(store, printed, readings):
    samples = [sample({"reading": reading}) for reading in readings]
    return llmconf.score(METER, f"Reading {printed}", samples, store=store)


@pytest.fixture(scope="module")
def store():
    """A class in which the text is always right, so that its calibrator learns to overrule the samples."""
    draw = random.Random(0)
    with llmconf.Store(":memory:") as store:
        for _ in range(120):
            right, slips = draw.randrange(1000, 5000), draw.randrange(5)
            readings = [draw.choice([None, right + 4321])] * slips + [right] * (5 - slips)
            result = read(store, right, draw.sample(readings, 5))
            store.record_outcome(result.id, truth={"reading": right}, source="gold")
        store.fit()
        yield store


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize(
    ("majority", "votes", "minority"), [(8642, 4, 1), (8642, 3, 2), (8642, 2, 1), (None, 4, 1)]
)
def test_a_value_chosen_over_the_majority_is_never_accepted(store, policy, majority, votes, minority):
    assert store.set_threshold("Meter", **policy).qualifies
    result = read(store, 3117, [majority] * votes + [3117] * minority)
    field = result.fields["reading"]
    assert (field.value, result.decision, field.decision, field.review_probability) == (
        3117,
        "review",
        "review",
        1,
    )
    assert result.confidence <= field.confidence <= MAX_OUTVOTED_CONFIDENCE
    assert field.reasons[0].code == "against_majority"
    assert [(other.value, other.votes) for other in field.alternatives] == [(majority, votes)]


@pytest.mark.parametrize("policy", POLICIES)
def test_the_figures_of_a_threshold_leave_out_the_values_that_it_will_not_accept(store, policy):
    # In two documents of five, most samples slip. Their values are right, yet they cannot be accepted.
    threshold = store.set_threshold("Meter", **policy)
    assert threshold.coverage == pytest.approx(3 / 5, abs=0.1)


@pytest.mark.parametrize("readings", [[8642, 3117, 3117], [8642, 8642, 3117, 3117]])
def test_a_value_that_wins_or_ties_can_be_accepted(store, readings):
    store.set_threshold("Meter", max_error=0.3)
    field = read(store, 3117, readings).fields["reading"]
    assert field.value == 3117
    assert field.review_probability < 1


@pytest.mark.parametrize(
    ("kind", "usual", "fallback", "outvoted"),
    [
        (NUMBER, 1, 2, ["x"]),
        (rows(name=TEXT), [{"name": "Tea"}], [{"name": "Tea"}, {"name": "Scone"}], ["x[1].name"]),
        (rows(name=TEXT), [{"name": "Tea"}, {"name": "Scone"}], [{"name": "Tea"}], ["x"]),
        (schema(name=TEXT), None, {"name": "Tea"}, ["x.name"]),
        (schema(name=TEXT), {"name": "Tea"}, None, ["x"]),
    ],
)
def test_what_only_a_fallback_sample_gave_is_outvoted(kind, usual, fallback, outvoted):
    compiled = compile_schema(schema(x=kind, same=NUMBER))
    samples = [llmconf.Sample(json.dumps({"x": x, "same": 1})) for x in (usual, usual, fallback)]
    tally = tally_votes(compiled.root, parse_samples(compiled, samples).voting, lambda *_: False, 2)
    assert [field.path for field in tally.fields if field.outvotes(field.candidates[0])] == outvoted
