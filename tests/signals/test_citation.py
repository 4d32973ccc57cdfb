import pytest

import llmconf
from tests.signals.support import NUMBER, TEXT, field, rows, sample, schema

FLAG = {"type": "boolean"}


def citation(kind, value, text, quote):
    return field(kind, value, text, quotes={"x": quote}).signals.citation


@pytest.mark.parametrize(
    ("kind", "value", "text", "quote"),
    [
        (NUMBER, 41.2, "Amount\ndue (net): 41.20", "AMOUNT DUE (net): 41.20"),
        (NUMBER, 41.2, "Amount due for all goods 41.20", "Amount due ... 41.20"),
        (TEXT, "A17", "Invoice No A17", "A17"),
        (TEXT, "Kiln", "Order no. Kiln", "Kiln"),
        (FLAG, False, "Pets are not allowed.", "Pets are not allowed"),
        (FLAG, True, "Smoking: no\nPets are allowed.", "Pets are allowed"),
        (TEXT, "岚山", "供货方为岚山不含运费", "供货方为岚山"),
    ],
)
def test_a_true_quote_matches(kind, value, text, quote):
    assert citation(kind, value, text, quote) == 1


def test_a_true_quote_survives_ocr_noise():
    assert citation(NUMBER, 47, "Fina1 amount col1ected 47.00", "Final amount collected 47.00") > 0.85


@pytest.mark.parametrize(
    ("text", "quote"),
    [
        ("The deposit is not refundable after thirty days", "The deposit is refundable after thirty days"),
        ("The deposit is refundable after thirty days", "The deposit is not refundable after thirty days"),
        ("The deposit isn't refundable after thirty days", "The deposit is refundable after thirty days"),
        ("The deposit is non-refundable in all cases", "refundable in all cases"),
        ("The invoice was unpaid at the end of the month", "The invoice was paid at the end of the month"),
        ("The deposit is not ever refundable", "The deposit is ... refundable"),
        ("Der Mieter haftet für diese Schäden nicht.", "Der Mieter haftet für diese Schäden"),
        ("Le locataire ne peut pas sous-louer le logement", "Le locataire peut sous-louer le logement"),
        (
            "Арендатор не вправе сдавать помещение в субаренду",
            "Арендатор вправе сдавать помещение в субаренду",
        ),
        ("Najemca nie może podnająć lokalu osobom trzecim", "Najemca może podnająć lokalu osobom trzecim"),
        ("Nájemce nesmí byt pronajmout třetí osobě bez", "Nájemce smí byt pronajmout třetí osobě bez"),
        ("Kiracı daireyi üçüncü kişilere kiralamaz", "Kiracı daireyi üçüncü kişilere kiralar"),
        ("承租人在租赁期内不得将房屋转租给第三方使用", "承租人在租赁期内得将房屋转租给第三方使用"),
        ("借主は本物件を第三者に転貸することができない", "借主は本物件を第三者に転貸することができ"),
    ],
)
def test_a_quote_that_changes_a_negation_does_not_match(text, quote):
    assert citation(FLAG, True, text, quote) < 0.9


@pytest.mark.parametrize(
    ("value", "quote"),
    [
        (5830, "Balance carried to the next statement 5,830.00"),
        (5130, "Balance carried to the next statement 5,830.00"),
        (5130, "Balance carried to the next statement 51,300.00"),
        (5130, "Balance carried to the next statement 51.30"),
        (5130, "Balance carried to the next statement 513.000"),
        (5130, "Postage 395.00"),
        (130, "130.00"),
        (5130, "An invented line about 5,130.00 in all"),
    ],
)
def test_a_quote_must_be_true_and_show_the_value(value, quote):
    assert (
        citation(NUMBER, value, "Balance carried to the next statement 5,130.00\nPostage 395.00", quote) < 0.9
    )


def test_evidence_for_a_row_or_a_list_stands_for_its_cells():
    items = [{"name": "Tea", "price": 2}, {"name": "Bun", "price": 3}]
    with_evidence = sample(
        {"items": items},
        quotes={"items[0]": "Tea 2", "items": "Tea"},
        self_reports={"items": 0.9, "items[1]": 0.4},
    )
    fields = llmconf.score(
        schema(items=rows(name=TEXT, price=NUMBER)), "Tea 2\nBun 3", [with_evidence]
    ).fields
    first, second = fields["items[0].price"].signals, fields["items[1].price"].signals
    assert (first.citation, first.self_report) == (1, 0.9)
    assert (second.citation, second.self_report) == (None, 0.4)


@pytest.mark.parametrize("score", [85, -1, "high", True, None, float("nan")])
def test_a_bad_self_report_is_dropped_and_its_sample_kept(score):
    samples = [sample({"x": 1}, self_reports={"x": report}) for report in (score, 0.6)]
    result = llmconf.score(schema(x=NUMBER), "1", samples)
    assert (result.samples_valid, result.fields["x"].signals.self_report) == (2, 0.6)
