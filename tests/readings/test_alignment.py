"""Two readings are lined up whatever is misread, missing or in another order."""

import random
import string

import pytest

from llmconf._signals.readings.alignment import Alignment


def pages(count, seed=0):
    """Pages that share a heading and labels, as those of one statement do."""
    draw = random.Random(seed)
    words = ["".join(draw.choices(string.ascii_lowercase, k=6)) for _ in range(300)]
    return [
        "statementofaccount"
        + "".join(f"{draw.choice(words)}paid{draw.randrange(10**5, 10**6)}" for _ in range(30))
        for _ in range(count)
    ]


def noisy(text, rate, seed=1):
    draw = random.Random(seed)
    return "".join("x" if draw.random() < rate else char for char in text)


def at_place(first, second, part):
    start = first.index(part)
    place = Alignment.of(first, second).place_of(start, start + len(part))
    return place and second[slice(*place)]


@pytest.mark.parametrize("other", ["4120", "9999", "412", "47200"])
def test_a_misread_value_is_found_by_what_is_around_it(other):
    assert at_place("grandtotal4720thankyou", f"grandtotal{other}thankyou", "4720").startswith(other[:4])


def test_pages_are_lined_up_in_any_order():
    first = pages(12)
    text, reading = "".join(first), "".join(noisy(page, 0.02, n) for n, page in enumerate(first[::-1]))
    alignment, size = Alignment.of(text, reading), len(first[0])
    for number in range(12):
        start, other_start = number * size + 200, (11 - number) * size + 200
        assert alignment.place_of(start, start + 6) == (other_start, other_start + 6)


def test_a_missing_page_has_no_place():
    first = pages(3)
    text, size = "".join(first), len(first[0])
    alignment = Alignment.of(text, first[0] + first[2])
    assert all(alignment.place_of(start, start + 6) is None for start in range(size + 40, 2 * size - 40, 16))
    assert alignment.place_of(2 * size + 100, 2 * size + 106) == (size + 100, size + 106)


def test_a_text_that_only_repeats_itself_is_lined_up_in_order():
    text = "tea250" * 2000
    reading = text[:6003] + "7" + text[6004:]
    assert Alignment.of(text, reading).place_of(6003, 6006) == (6003, 6006)


@pytest.mark.parametrize(("first", "second"), [("", ""), ("a", ""), ("", "total4120"), ("ab", "ab")])
def test_short_texts_are_lined_up(first, second):
    assert Alignment.of(first, second).matched == (2 if first == "ab" else 0)


@pytest.mark.parametrize("seed", range(20))
def test_a_place_is_always_inside_the_other_text(seed):
    draw = random.Random(seed)
    lines = ["".join(draw.choices("abc12", k=draw.randrange(1, 25))) for _ in range(12)]
    first, second = "".join(lines), noisy("".join(draw.sample(lines, 9)), 0.1, seed)
    alignment = Alignment.of(first, second)
    for start in range(len(first)):
        place = alignment.place_of(start, min(len(first), start + draw.randrange(1, 30)))
        assert place is None or 0 <= place[0] < place[1] <= len(second)
