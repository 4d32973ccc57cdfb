"""Which rows of a list are returned, and in what order."""

import random

import pytest

import llmconf
from tests.signals.support import DATE, NUMBER, TEXT, rows, sample, schema

WORDS = ["anvil", "broom", "chisel", "dowel", "easel", "funnel", "gimlet", "hacksaw", "jug", "kettle"]
LINES = rows(name=TEXT, quantity=NUMBER, price=NUMBER)


def vote(kind, lists):
    return llmconf.score(schema(x=kind), "", [sample({"x": items}) for items in lists])


def plain(kind):
    return {"type": "array", "items": kind}


def line(name, quantity, price):
    return {"name": name, "quantity": quantity, "price": price}


def random_table(draw):
    """A kind of list, and distinct rows for it that share many of their cells."""
    columns = {
        "quantity": (NUMBER, lambda: draw.choice([1, 1, 2])),
        "unit": ({"enum": ["pcs", "kg"]}, lambda: draw.choice(["pcs", "pcs", "kg"])),
        "price": (NUMBER, lambda: draw.choice([1.99, 1.99, 4.5, draw.randrange(9999) / 100])),
        "day": (DATE, lambda: f"2025-03-1{draw.randrange(2)}"),
        "sizes": (plain(NUMBER), lambda: draw.sample(range(3), draw.randrange(3))),
    }
    chosen = {name: columns[name] for name in draw.sample(sorted(columns), draw.randint(1, 5))}
    names = draw.choice([WORDS, [f"SKU-10{digit}" for digit in range(10)]])[: draw.randint(1, 10)]
    table = [{"name": name} | {column: make() for column, (_, make) in chosen.items()} for name in names]
    return rows(name=TEXT, **{column: kind for column, (kind, _) in chosen.items()}), table


def with_rows_left_out(draw, table, sample_count):
    """Lists in which fewer than half of the samples leave out each row."""
    most = (sample_count - 1) // 2
    skipping = [draw.sample(range(sample_count), draw.randint(0, most)) for _ in table]
    return [
        [row for row, samples in zip(table, skipping, strict=True) if number not in samples]
        for number in range(sample_count)
    ]


@pytest.mark.parametrize("seed", range(60))
def test_every_row_that_most_samples_gave_is_returned_once_and_in_order(seed):
    draw = random.Random(seed)
    kind, table = random_table(draw)
    assert vote(kind, with_rows_left_out(draw, table, draw.choice([3, 5, 7]))).data["x"] == table


@pytest.mark.parametrize("seed", range(40))
def test_a_row_is_returned_at_least_as_often_as_most_samples_gave_it(seed):
    draw = random.Random(seed)
    kind, table = random_table(draw)
    lists = with_rows_left_out(draw, draw.choices(table[:3], k=8), 5)
    returned = vote(kind, lists).data["x"]
    for row in table:
        counts = sorted(items.count(row) for items in lists)
        assert counts[2] <= returned.count(row) <= counts[-1] + 1


@pytest.mark.parametrize("seed", range(40))
def test_each_samples_misread_value_is_outvoted_in_its_place(seed):
    draw = random.Random(seed)
    values = draw.choices([0, 0, 0, 1.5, 12, 81.4, 7.25], k=draw.randint(5, 9))
    lists = [list(values) for _ in range(5)]
    misread = dict(zip(draw.sample(range(len(values)), 5), range(900, 905), strict=True))
    for items, (position, value) in zip(lists, misread.items(), strict=True):
        items[position] = value
    result = vote(plain(NUMBER), lists)
    assert result.data["x"] == values
    for position, value in misread.items():
        assert [other.value for other in result.fields[f"x[{position}]"].alternatives] == [value]


@pytest.mark.parametrize(
    ("kind", "first", "readings", "last"),
    [
        (NUMBER, 3, [64.2, 84.2, 64.2, 6.42, 84.2], 9),
        (DATE, "2025-01-02", ["2025-03-04", "2025-04-03", "2025-03-04", "2026-03-04", "2025-04-03"], None),
        (TEXT, "GB", ["IE", "LT", "IE", "1F", "LT"], "FR"),
        (TEXT, "A-101", ["A-102", "A-107", "A-102", "4-1O2", "A-107"], "A-103"),
    ],
)
def test_a_disputed_plain_value_keeps_its_place(kind, first, readings, last):
    after = [last] if last else []
    result = vote(plain(kind), [[first, reading, *after] for reading in readings])
    assert result.data["x"] == [first, readings[0], *after]
    assert [other.votes for other in result.fields["x[1]"].alternatives] == [2, 1]


def test_rare_rows_that_share_a_quantity_do_not_add_up_to_a_row():
    tea = line("Tea", 2, 4.8)
    extras = [line("Service", 1, 3.1), line("Tip", 1, 2.2), line("Bag", 1, 0.3)]
    assert vote(LINES, [[tea, extra] for extra in extras] + [[tea]] * 2).data["x"] == [tea]


def test_copies_of_a_row_are_voted_on_one_by_one():
    tea = line("Tea", 1, 2.4)
    lists = [[tea] * 3 for _ in range(3)]
    for number, items in enumerate(lists):
        items[number] = tea | {"price": 7.4 + number}
    result = vote(LINES, lists)
    assert result.data["x"] == [tea] * 3


def test_a_row_that_every_sample_reads_differently_is_returned_once():
    lists = [[line("Tea", 1, 2.4), line("Scone", 1, price)] for price in (3.1, 8.1, 3.7, 31.0, 5.1)]
    assert [row["name"] for row in vote(LINES, lists).data["x"]] == ["Tea", "Scone"]


def test_rows_inside_rows_are_matched_in_the_same_way():
    table = [line(word, 1, 1.25 + number) for number, word in enumerate(WORDS[:5])]
    lists = [[{"box": "A", "lines": table[:gone] + table[gone + 1 :]}] for gone in range(5)]
    assert vote(rows(box=TEXT, lines=LINES), lists).data["x"] == [{"box": "A", "lines": table}]
