"""Values that belong together come from one sample, and independent slips are outvoted one by one."""

import itertools
import random

import pytest

import llmconf
from llmconf._scoring.choice import winning_rows
from llmconf._scoring.job import make_job
from llmconf._scoring.options import Options
from llmconf._signals.feature_table import FeatureTable
from llmconf._signals.features import measure
from llmconf._voting.parsing import parse_samples
from llmconf._voting.tally import tally_votes
from tests.signals.support import NUMBER, TEXT, rows, sample, schema

PRICE = schema(amount=NUMBER, currency=TEXT)
PRICES = [{"amount": 80, "currency": "GBP"}, {"amount": 95, "currency": "EUR"}]


def choose(kind, replies, probability_of, by_votes=False):
    """The data that a calibrator returns if it gives each candidate `probability_of(path, value)`."""
    job = make_job(kind, None, Options())
    parsed = parse_samples(job.schema, [llmconf.Sample(**sample(reply)) for reply in replies]).voting
    tally = tally_votes(job.schema.root, parsed, job.user_code.same)
    measured = measure(job.schema, job.document_index, tally, len(replies), job.user_code)
    candidates = measured.context.candidates
    probabilities = [probability_of(candidate.field.path, candidate.value) for candidate in candidates]
    winners = winning_rows(FeatureTable.of(measured), probabilities, by_votes=by_votes)
    return tally.assemble({candidates[row].field: candidates[row] for row in winners}.__getitem__)


def given_together(names, chosen, given):
    return all(given[name] == chosen[name] for name in names)


def favouring(*values):
    return lambda path, value: 0.7 if value in values else 0.2


@pytest.mark.parametrize("by_votes", [True, False])
@pytest.mark.parametrize("seed", range(30))
def test_any_two_values_of_an_object_or_row_were_given_together(seed, by_votes):
    draw = random.Random(seed)
    names = "abcde"[: draw.randint(2, 5)]
    objects = [{name: draw.randrange(3) for name in names} for _ in range(draw.randint(2, 6))]
    numbers = dict.fromkeys(names, NUMBER)
    in_row = {"id": "the only row", "code": "R-17", "size": 77.5}
    for kind, wrap, unwrap in [
        (schema(**numbers), lambda value: value, lambda data: data),
        (
            schema(x=rows(id=TEXT, code=TEXT, size=NUMBER, **numbers)),
            lambda value: {"x": [in_row | value]},
            lambda data: data["x"][0],
        ),
    ]:
        chosen = unwrap(choose(kind, list(map(wrap, objects)), lambda *_: draw.random(), by_votes))
        votes = {name: sum(given[name] == chosen[name] for given in objects) for name in names}
        majorities = [name for name in names if 2 * votes[name] > len(objects)]
        some_sample_has_no_slip = any(given_together(majorities, chosen, given) for given in objects)
        checked = names if some_sample_has_no_slip else [name for name in names if name not in majorities]
        for pair in itertools.combinations(checked, 2):
            assert any(given_together(pair, chosen, given) for given in objects)


@pytest.mark.parametrize("seed", range(20))
def test_independent_slips_are_outvoted_even_if_no_sample_is_right(seed):
    draw = random.Random(seed)
    truth = {name: draw.randrange(100) for name in "abcdef"}
    replies = [dict(truth) for _ in range(5)]
    for number, name in enumerate(truth):
        for wrong in {number % 5, draw.randrange(5)}:
            replies[wrong][name] = draw.choice([200, 300])
    assert llmconf.score(schema(**dict.fromkeys(truth, NUMBER)), "", list(map(sample, replies))).data == truth


@pytest.mark.parametrize("by_votes", [True, False])
def test_a_text_that_every_sample_words_differently_brings_no_slip_with_it(by_votes):
    truth = {"a": 1, "b": 2, "c": 3}
    replies = [truth | {name: 9, "summary": f"about {name}"} for name in truth]
    kind = schema(summary=TEXT, **dict.fromkeys(truth, NUMBER))
    assert choose(kind, replies, favouring(1, 2, 3), by_votes).items() >= truth.items()


def test_a_pair_stays_together_while_other_slips_are_outvoted():
    truth = {"a": 1, "b": 2, "c": 3}
    euros = [
        {"amount": 95 + number, "currency": "EUR"} | truth | {name: 9} for number, name in enumerate(truth)
    ]
    kind = schema(**PRICE["properties"], **dict.fromkeys(truth, NUMBER))
    chosen = choose(kind, [PRICES[0] | truth] * 2 + euros, favouring(80, 95), by_votes=True)
    assert chosen == PRICES[1] | truth


@pytest.mark.parametrize("counts", [(1, 1), (2, 2), (3, 2), (4, 1)])
def test_an_amount_keeps_its_currency_whatever_the_calibrator_prefers(counts):
    replies = [PRICES[0]] * counts[0] + [PRICES[1]] * counts[1]
    assert choose(PRICE, replies, favouring(95, "GBP")) in PRICES


def test_the_prior_keeps_the_value_that_has_a_majority():
    replies = [PRICES[0]] * 2 + [{"amount": amount, "currency": "EUR"} for amount in (95, 96, 59)]
    assert choose(PRICE, replies, favouring(80, 95), by_votes=True) == PRICES[1]


def test_a_tie_that_the_text_would_break_both_ways_is_broken_one_way():
    result = llmconf.score(PRICE, "Due: 95. Bank fees in GBP.", list(map(sample, PRICES * 2)))
    assert result.data in PRICES


def test_a_column_keeps_the_unit_that_heads_it():
    kind = schema(unit=TEXT, loads=rows(item=TEXT, mass=NUMBER))
    replies = [
        {"unit": unit, "loads": [{"item": "Sand", "mass": 2 * scale}, {"item": "Lime", "mass": 3 * scale}]}
        for unit, scale in (("t", 1), ("kg", 1000))
    ]
    assert choose(kind, replies, favouring("kg", 2, 3000)) in replies


def test_slips_in_different_rows_are_mended_separately():
    def table(*masses):
        return {"loads": [{"item": item, "mass": mass} for item, mass in zip("ABC", masses, strict=True)]}

    kind = schema(loads=rows(item=TEXT, mass=NUMBER))
    assert choose(kind, [table(41, 92, 63), table(47, 52, 63)], favouring(41, 52)) == table(41, 52, 63)
