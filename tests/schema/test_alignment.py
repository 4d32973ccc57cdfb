from hypothesis import given
from hypothesis import strategies as st

from llmconf._labels.comparison import compare_with_truth
from llmconf._schema import compile_schema
from llmconf._schema.alignment import cells, likeness, pair_rows

ROW = st.tuples(st.sampled_from(["tea", "teas", "bun", None]), st.integers(0, 3), st.integers(0, 3))


@given(st.lists(ROW, max_size=6), st.lists(ROW, max_size=6))
def test_rows_pair_one_to_one_and_no_two_like_rows_are_both_left_over(left, right):
    partners = pair_rows(left, right)
    assert len(set(partners.values())) == len(partners)
    assert all(likeness(left[i], right[j]) >= 0.3 for i, j in partners.items())
    spare = [row for j, row in enumerate(right) if j not in partners.values()]
    assert all(
        likeness(row, other) < 0.3 for i, row in enumerate(left) if i not in partners for other in spare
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
