import random

import pytest

import llmconf
from tests.signals.support import NUMBER, TEXT, rows, sample, schema

BILL = schema(items=rows(name=TEXT, quantity=NUMBER, price=NUMBER))
TEA, CAKE, SOUP = ("Tea", 2, 14.25), ("Walnut cake", 3, 31.75), ("Soup", 4, 18.55)
NAMES = ["Tea", "Walnut cake", "Soup", "Rye bread", "Olives", "Cider", "Plum tart", "Noodles"]


def plain(items):
    return "Item  Qty  Price\n" + "".join(f"{name}  {count}  {price:.2f}\n" for name, count, price in items)


def markdown(items):
    lines = [f"| {name} | {count} | {price:.2f} |\n" for name, count, price in items]
    return "| Item | Qty | Price |\n|---|---|---|\n" + "".join(lines)


def html(items):
    lines = [f"<tr><td>{name}</td><td>{count}</td><td>{price:.2f}</td></tr>" for name, count, price in items]
    return f"<table>{''.join(lines)}</table>"


def indented_html(items):
    return html(items).replace("><", ">\n  <").replace(" cake", "<br>cake")


def two_lines(items):
    return "Receipt\n" + "".join(f"{name}\n  {count} x {price:.2f}\n" for name, count, price in items)


LAYOUTS = [plain, markdown, html, indented_html, two_lines]


def data(items):
    return {"items": [dict(zip(("name", "quantity", "price"), item, strict=True)) for item in items]}


def score(text, items, store=None):
    return llmconf.score(BILL, text, [sample(data(items))] * 3, store=store, doc_class="Bill")


@pytest.fixture(scope="module", params=["prior", "fitted"])
def calibrated(request, tmp_path_factory):
    """A store whose fit has seen misread prices, but neither a swap nor a repeated row."""
    if request.param == "prior":
        yield None
        return
    rng = random.Random(0)
    with llmconf.Store(tmp_path_factory.mktemp("rows") / "store.db") as store:
        for number in range(70):
            items = [
                (name, rng.randint(1, 9), rng.randint(1000, 4000) / 100) for name in rng.sample(NAMES, 3)
            ]
            given = [(*items[0][:2], 77.77), *items[1:]] if number % 5 == 0 else items
            result = score(rng.choice(LAYOUTS)(items), given, store)
            store.record_outcome(result.id, truth=data(items), source="gold")
        store.fit()
        yield store


def odds(result):
    return result.confidence / (1 - result.confidence)


def codes(result):
    return [reason.code for reason in result.reasons]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    "given",
    [
        [("Tea", 2, 31.75), ("Walnut cake", 3, 14.25), SOUP],
        [("Tea", 3, 31.75), ("Walnut cake", 2, 14.25), SOUP],
        [("Tea", 2, 31.75), CAKE, SOUP],
    ],
)
def test_an_amount_from_another_row_loses_confidence(layout, given, calibrated):
    text = layout([TEA, CAKE, SOUP])
    right, wrong = (score(text, items, calibrated).fields for items in ([TEA, CAKE, SOUP], given))
    assert odds(wrong["items[0].price"]) < odds(right["items[0].price"]) / 5
    assert "far_from_row" in codes(wrong["items[0].price"])
    assert wrong["items[2].price"].signals.grounding == 1
    assert all("far_from_row" not in codes(result) for result in right.values())


@pytest.mark.parametrize(
    "text",
    [
        "Tea 2 at 14.25, Walnut cake 3 at\n31.75, Soup 4 at 18.55",
        "| | Tea | Walnut cake | Soup |\n| Qty | 2 | 3 | 4 |\n| Price | 14.25 | 31.75 | 18.55 |",
        "2 x 14.25\nTea\n3 x 31.75\nWalnut cake\n4 x 18.55\nSoup",
        "Tea 2\n14.25 Walnut cake 3\n31.75 Soup 4\n18.55",
    ],
)
def test_other_layouts_are_no_swap(text):
    fields = score(text, [TEA, CAKE, SOUP]).fields
    assert all(fields[f"items[{row}].price"].signals.grounding == 1 for row in range(3))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("printed", [[TEA, TEA, CAKE], [TEA, CAKE, TEA], [TEA, CAKE, CAKE], [TEA, CAKE] * 2])
def test_a_row_printed_twice_and_returned_once_lowers_its_list(layout, printed, calibrated):
    short = score(layout(printed), [TEA, CAKE], calibrated).fields["items"]
    assert odds(short) < odds(score(layout([TEA, CAKE]), [TEA, CAKE], calibrated).fields["items"]) / 2
    assert odds(short) < odds(score(layout(printed), printed, calibrated).fields["items"]) / 2


@pytest.mark.parametrize(
    "text",
    [
        "No Item\n1 Tea 2 14.25 985.75\n2 Tea 2 14.25 971.50\n3 Walnut cake 3 31.75 939.75",
        plain([CAKE, TEA]) + "Page 1\n\fCafe Linde\n" + plain([TEA]),
    ],
)
def test_a_repeat_may_have_its_own_number_or_be_on_the_next_page(text):
    whole = score(plain([TEA, CAKE]), [TEA, CAKE]).fields["items"]
    assert odds(score(text, [TEA, CAKE]).fields["items"]) < odds(whole) / 2


@pytest.mark.parametrize(
    ("text", "given"),
    [
        (plain([TEA, TEA, CAKE]), [TEA, TEA, CAKE]),
        (plain([TEA, CAKE, TEA]), [TEA, TEA, CAKE]),
        (plain([TEA, CAKE, ("Green Tea", 2, 14.25)]), [TEA, CAKE, ("Green Tea", 2, 14.25)]),
        (plain([TEA, CAKE]) + "Customer copy\n" + plain([TEA, CAKE]), [TEA, CAKE]),
        (plain([TEA, CAKE]) + "Subtotal Tea 2 14.25", [TEA, CAKE]),
        ("Order\nTea 2 14.25\nPage 1\nTerms\n\fOrder\nTea 2 14.25\nPage 2", [TEA]),
        ("Tea 2 14.25\nPage 1\nTerms\n\fTea 2 14.25\nPage 2", [TEA]),
    ],
)
def test_headers_copies_and_rows_returned_as_often_as_printed_cost_nothing(text, given):
    usual = score(plain([TEA, CAKE]), [TEA, CAKE]).fields["items"]
    assert odds(score(text, given).fields["items"]) > odds(usual) / 1.5
