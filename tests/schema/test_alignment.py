import pytest
from hypothesis import given
from hypothesis import strategies as st

from llmconf._labels.comparison import compare_with_truth
from llmconf._schema import compile_schema
from llmconf._schema.alignment import cells, likeness, pair_rows, repeated_cells

ROW = st.tuples(st.sampled_from(["tea", "teas", "bun", None]), st.integers(0, 3), st.integers(0, 3))


@given(st.lists(ROW, max_size=6), st.lists(ROW, max_size=6))
def test_rows_pair_one_to_one_and_no_two_like_rows_are_both_left_over(left, right):
    partners = pair_rows(left, right)
    assert len(set(partners.values())) == len(partners)
    repeated = repeated_cells([left, right])
    for i, j in partners.items():
        assert likeness(left[i], right[j], repeated) >= 0.3 or left[i][0] == right[j][0]
    spare = [row for j, row in enumerate(right) if j not in partners.values()]
    assert all(
        likeness(row, other, repeated) == 0
        for i, row in enumerate(left)
        if i not in partners
        for other in spare
    )


ITEM = {"type": "object", "properties": {"name": {"type": "string"}, "price": {"type": "number"}}}
BILL = compile_schema({"type": "object", "properties": {"items": {"type": "array", "items": ITEM}}})


def test_labels_follow_rows_by_content():
    returned = [{"name": "Bun", "price": 9}, {"name": "Candle", "price": 47}, {"name": "TEA", "price": 2.0}]
    truth = [{"name": "Tea", "price": 2}, {"name": "Bun", "price": 3}]
    labels = compare_with_truth(BILL, {"items": returned}, {"items": truth})
    wrong = {path: label.truth for path, label in labels.items() if not label.correct}
    assert wrong == {"items[0].price": 3, "items[1].name": None, "items[1].price": None}
    assert not compare_with_truth(BILL, {"items": returned[:2]}, {"items": truth})["items"].correct


def test_an_inner_list_counts_repeats_but_not_order():
    node = BILL.node_at("items")
    tea, bun = {"name": "tea"}, {"name": "bun"}
    assert cells(node, [tea, bun]) == cells(node, [bun, tea]) != cells(node, [bun, tea, tea])


@pytest.mark.parametrize(
    ("returned", "truth", "partners"),
    [
        ([("candle", 1, 47.5)], [("bun", 1, 3.2)], {}),
        ([("jam", 2)], [("tea", 2)], {}),
        ([("jam", "eur", 5.5), ("bun", "eur", 3.2)], [("tea", "eur", 2.4), ("bun", "eur", 3.2)], {1: 1}),
        ([("tea", 7, 9.9)], [("tea", 1, 2.4)], {0: 0}),
        ([("chai", 1, 2.4)], [("tea", 1, 2.4)], {0: 0}),
        ([(1, 2.9)], [(1, 2.4)], {0: 0}),
    ],
)
def test_a_cell_that_many_rows_could_have_does_not_pair_rows(returned, truth, partners):
    assert pair_rows(returned, truth) == partners


@pytest.mark.parametrize(
    ("returned", "truth", "partners"),
    [
        ([10.5, 31.4, 7.25], [10.5, 81.4, 7.25], {0: 0, 1: 1, 2: 2}),
        ([7, 5, 1], [1, 5, 1], {0: 0, 1: 1, 2: 2}),
        ([2, 31.4, 7], [1, 2, 81.4, 7], {0: 1, 1: 2, 2: 3}),
        (["de", "es", "it"], ["de", "fr", "it"], {0: 0, 1: 1, 2: 2}),
        ([9, 1, 2], [1, 2, 3], {1: 0, 2: 1}),
        ([1, 9, 4], [1, 2, 3, 4], {0: 0, 2: 3}),
        (["kiln yard", "oast house"], ["kiln yard", "mill & co"], {0: 0}),
    ],
)
def test_a_misread_plain_value_pairs_by_position_where_that_is_evident(returned, truth, partners):
    assert pair_rows([(value,) for value in returned], [(value,) for value in truth]) == partners
