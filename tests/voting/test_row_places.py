"""Where a row stands counts in a list whose order matters, and for rows that are not alike."""

import random

import pytest

import llmconf
from tests.signals.support import NUMBER, TEXT, rows, sample, schema

NUMBERS = {"type": "array", "items": NUMBER}
WEIGHTS = rows(value=NUMBER, unit=TEXT)
ONE_WEIGHT = [
    {"value": value, "unit": unit}
    for value, unit in [(1500, "kg"), (1.5, "t"), (1500, "kg"), (1.5, "t"), (1500000, "g")]
]


def vote(kind, lists):
    return llmconf.score(schema(x=kind), "", [sample({"x": items}) for items in lists])


def agreements(result):
    return {path: field.signals.agreement for path, field in result.fields.items()}


def test_a_row_is_returned_where_every_sample_gave_one():
    result = vote(WEIGHTS, [[weight] for weight in ONE_WEIGHT])
    assert result.data["x"] in ([ONE_WEIGHT[0]], [ONE_WEIGHT[1]])
    assert agreements(result) == {"x": 1.0, "x[0].value": 0.4, "x[0].unit": 0.4}


def test_unlike_rows_between_the_same_neighbours_are_one_row():
    first, last = {"value": 81, "unit": "lb"}, {"value": 93, "unit": "oz"}
    returned = vote(WEIGHTS, [[first, weight, last] for weight in ONE_WEIGHT]).data["x"]
    assert returned in ([first, ONE_WEIGHT[0], last], [first, ONE_WEIGHT[1], last])


@pytest.mark.parametrize(
    ("kind", "usual"),
    [
        (NUMBERS, [12.125, 51.555]),
        ({"type": "array", "items": {"type": "boolean"}}, [True, False]),
        ({"type": "array", "items": TEXT, "minItems": 2, "maxItems": 2}, ["Oslo", "Bergen"]),
    ],
)
def test_another_order_is_dissent_where_order_matters(kind, usual):
    result = vote(kind, [usual[::-1]] * 2 + [usual] * 3)
    assert result.data["x"] == usual
    assert agreements(result) == {"x": 1.0, "x[0]": 0.6, "x[1]": 0.6}
    assert [(other.value, other.votes) for other in result.fields["x[0]"].alternatives] == [(usual[1], 2)]


@pytest.mark.parametrize(
    ("kind", "usual"),
    [(NUMBERS | {"uniqueItems": True}, [4, 9]), ({"type": "array", "items": TEXT}, ["Oslo", "Bergen"])],
)
def test_another_order_is_no_dissent_where_order_means_nothing(kind, usual):
    assert set(agreements(vote(kind, [usual] * 3 + [usual[::-1]] * 2)).values()) == {1.0}


def test_only_the_values_that_moved_are_disputed():
    result = vote(NUMBERS, [[1, 2, 3]] * 3 + [[1, 3, 2]] * 2)
    assert agreements(result) == {"x": 1.0, "x[0]": 1.0, "x[1]": 0.6, "x[2]": 0.6}


def test_a_value_that_is_left_out_does_not_dispute_those_after_it():
    result = vote(NUMBERS, [[1, 2, 3]] * 3 + [[2, 3], [1, 3, 2]])
    assert agreements(result) == {"x": 0.8, "x[0]": 0.8, "x[1]": 0.8, "x[2]": 0.8}


@pytest.mark.parametrize(
    ("other", "disputed"),
    [
        ([[1, 2], [4, 3]], {"x[1][0]", "x[1][1]"}),
        ([[3, 4], [1, 2]], {"x[0][0]", "x[0][1]", "x[1][0]", "x[1][1]"}),
    ],
)
def test_order_counts_inside_a_point_and_between_points(other, disputed):
    result = vote({"type": "array", "items": NUMBERS}, [[[1, 2], [3, 4]]] * 3 + [other] * 2)
    assert {path: share for path, share in agreements(result).items() if share < 1} == dict.fromkeys(
        disputed, 0.6
    )


def test_a_vote_on_the_order_neither_loses_nor_repeats_a_value():
    draw = random.Random(0)
    for _ in range(300):
        values = list(range(draw.randint(2, 6)))
        lists = [draw.sample(values, len(values)) for _ in range(draw.randint(2, 7))]
        assert sorted(vote(NUMBERS, lists).data["x"]) == values, lists
