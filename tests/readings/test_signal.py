"""What a second reading adds without a fit: a signal, a reason and an alternative."""

import json
from itertools import product

import pytest

import llmconf
from llmconf import Document
from llmconf.notes import codes_of
from tests.signals.support import DATE, NUMBER, TEXT, rows, sample, schema

PAGE = "Kiln Yard Pottery\nReceipt 00417\n{}\nThank you for your visit"


def scored(kind, value, text, *readings):
    document = Document(PAGE.format(text), readings=[Document(PAGE.format(each) + ".") for each in readings])
    return llmconf.score(schema(total=kind), document, [sample({"total": value})] * 3)


def field(*arguments):
    return scored(*arguments).fields["total"]


def offered(result):
    return [(other.value, other.origin) for other in result.alternatives]


def test_a_reading_that_differs_gives_a_reason_and_an_alternative():
    result = scored(NUMBER, 47.2, "Total 47.20", "Total 41.20")
    total = result.fields["total"]
    assert (result.data, total.origin, total.signals.reading) == ({"total": 47.2}, "samples", 0)
    assert (total.reasons[0], total.reasons[0].code) == ("a second reading has 41.20", "other_reading")
    (other,) = total.alternatives
    assert (other.value, other.votes, other.origin, other.sources) == (41.2, 0, "reading", ["reading 2"])
    assert result.text[slice(*other.span)] == "47.20"
    assert llmconf.Extraction.from_dict(result.to_dict()).fields == result.fields


def test_the_signal_says_whether_a_reading_agrees_and_is_null_without_one():
    agreed, alone, disputed = (
        field(NUMBER, 47.2, "Total 47.20", *readings) for readings in (["Total 47.20"], [], ["Total 41.20"])
    )
    assert [each.signals.reading for each in (agreed, alone, disputed)] == [1, None, 0]
    assert agreed.sources == ["reading 2"]
    assert agreed.confidence > alone.confidence > disputed.confidence + 0.2


ENUM = {"enum": ["paid", "unpaid", "void"]}


@pytest.mark.parametrize(
    ("kind", "value", "text", "reading", "expected"),
    [
        (NUMBER, 4491, "Total 4491", "Total 44,91", 44.91),
        (NUMBER, 1284.5, "Total 1.284,50", "Total 1.234,50", 1234.5),
        (NUMBER, 1284.5, "Total 1 284,50", "Total 1 234,50", 1234.5),
        (NUMBER, 47.2, "Total 47.20", "Total -47.20", -47.2),
        (NUMBER, -47.2, "Total (47.20)", "Total (41.20)", -41.2),
        (NUMBER, 3_400_000, "Total 3.4 million", "Total 8.4 million", 8_400_000),
        (NUMBER, 47.2, "Net total 47.20\nCash 50.00", "41.20\nNet total\nCash\n50.00", 41.2),
        (NUMBER, 47.2, "Total 47.20", "<table><tr><td>Total</td><td><b>41</b>.20</td></tr></table>", 41.2),
        (NUMBER, 47.2, "| Total | **47.20** |\n|---|---|", "Total 41.20", 41.2),
        ({"type": "integer"}, 13, "Guests 13 in all", "Guests 18 in all", 18),
        (DATE, "2024-03-16", "Date 16/03/2024", "Date 15/03/2024", "2024-03-15"),
        (DATE, "2024-03-06", "Date 03/06/2024", "Date 03/05/2024", "2024-03-05"),
        (DATE, "2024-03-16", "Date 16 March 2024", "Date 18 March 2024", "2024-03-18"),
        (DATE, "2024-03-16", "Date 16/03/2024 11:40", "Date 15/03/202411:40", "2024-03-15"),
        (TEXT, "2024-03-16", "Date 16/03/2024", "Date 15/03/2024", "2024-03-15"),
        ({"type": "string", "format": "time"}, "11:40:00", "Time 11:40", "Time 11:46", "11:46:00"),
        (
            {"type": "string", "format": "date-time"},
            "2024-03-16T11:40:00",
            "On 16/03/2024 11:40",
            "On 16/03/2024 11:46",
            "2024-03-16T11:46:00",
        ),
        (TEXT, "INV-2O41", "Number INV-2O41", "Number INV-2041", "INV-2041"),
        (TEXT, "$1,260.50", "Due $1,260.50", "Due $1,200.50", "$1,200.50"),
        (
            TEXT,
            "12 MILL LANF, OXFORD, OX1 2AB",
            "12 Mill Lanf\nOxford\nOX1 2AB",
            "12 Mill Lane\nOxford\nOX1 2AB",
            "12 MILL LANE, OXFORD, OX1 2AB",
        ),
        (TEXT, "Müller Bau GmbH", "Von Müller Bau GmbH", "Von Möller Bau GmbH", "Möller Bau GmbH"),
        (
            TEXT,
            "東京商亊株式会社",
            "販売 東京商亊株式会社 御中",
            "販売 東京商事株式会社 御中",
            "東京商事株式会社",
        ),
        (ENUM, "paid", "Status: paid", "Status: unpaid", "unpaid"),
        (ENUM, "paid", "☒ paid ☐ void", "☐ paid ☒ void", "void"),
    ],
)
def test_the_other_readings_value_is_parsed_by_the_fields_type(kind, value, text, reading, expected):
    result = field(kind, value, text, reading)
    assert (result.value, result.signals.reading) == (value, 0)
    assert offered(result) == [(expected, "reading")]
    assert "other_reading" in codes_of(result.reasons)
    assert field(kind, value, text, text).signals.reading == 1


def test_a_mention_elsewhere_does_not_vouch_for_the_value():
    total = field(NUMBER, 47.2, "Total 47.20\nCash tendered 47.20", "Total 41.20\nCash tendered 47.20")
    assert (total.signals.reading, offered(total)) == (0, [(41.2, "reading")])


def test_a_value_that_the_model_corrected_is_backed_by_the_reading():
    assert field(NUMBER, 41.2, "Total 4l.2O", "Total 41.20").signals.reading == 1


def test_each_cell_is_compared_in_its_own_row():
    items = [{"name": name, "price": 2.5} for name in ("Green tea", "Black coffee", "Orange juice")]
    text = "Green tea 2.50\nBlack coffee 2.50\nOrange juice 2.50"
    reading = Document("Orange juice\n2.50\nGreen tea\n2.50\nBlack coffee\n7.50")
    result = llmconf.score(
        schema(items=rows(name=TEXT, price=NUMBER)),
        Document(text, readings=[reading]),
        [sample({"items": items})],
    )
    prices = [result.fields[f"items[{row}].price"] for row in range(3)]
    assert [price.signals.reading for price in prices] == [1, 0, 1]
    assert [offered(price) for price in prices] == [[], [(7.5, "reading")], []]


@pytest.mark.parametrize(
    ("kind", "reading", "expected"),
    [
        ({"type": ["number", "null"]}, "Total 41.20", 41.2),
        ({"type": ["string", "null"], "format": "date"}, "15/03/2024", "2024-03-15"),
        ({"type": ["string", "null"]}, "Total: forty euros", "forty euros"),
    ],
)
def test_an_empty_field_is_offered_only_what_the_text_lacks(kind, reading, expected):
    missed = field(kind, None, "~~", reading)
    assert (missed.value, missed.signals.reading, offered(missed)) == (None, 0, [(expected, "reading")])
    seen = field(kind, None, reading, reading)
    assert (seen.signals.reading, seen.alternatives) == (None, [])


def test_an_empty_field_is_not_offered_the_misread_value_of_another():
    document = Document("Issued 16/03/2024\nTea 3 2.50", readings=[Document("Issued 15/03/2024\nTea 8 2.50")])
    optional_number = {"type": ["number", "null"]}
    bill = schema(due=DATE | {"type": ["string", "null"]}, items=rows(name=TEXT, discount=optional_number))
    result = llmconf.score(
        bill, document, [sample({"due": None, "items": [{"name": "Tea", "discount": None}]})]
    )
    assert not any(field.alternatives for field in result.fields.values())


def test_a_value_that_breaks_the_schema_is_not_offered():
    assert field(NUMBER | {"minimum": 0}, 47.2, "Total 47.20", "Total -47.20").alternatives == []
    assert field({"type": "integer"}, 47, "Total 47", "Total 4.7").alternatives == []


ODD_VALUES = [
    0,
    -0.0,
    10**400,
    1e300,
    1e-300,
    "",
    " ",
    "-",
    "é",
    "x" * 2000,
    "9999-12-31",
    True,
    None,
    [1],
    {},
]
ODD_TEXTS = [
    "",
    "-",
    "0",
    "1.2E+999",
    "1" * 400,
    "30/02/2024 25:61",
    "<b></b>",
    "1,234 1.234",
    "x" * 2000,
    "ﬁ½",
]


@pytest.mark.parametrize("value", ODD_VALUES, ids=lambda value: str(value)[:12])
def test_odd_values_and_readings_still_give_a_result(value):
    for text, reading in product([str(value), "1.2E+300"], ODD_TEXTS):
        result = scored({}, value, f"Total {text}", f"Total {reading}")
        assert result.data == {"total": value}
        json.dumps(result.to_dict(), allow_nan=False)


def test_a_reading_that_lacks_the_page_says_nothing_of_the_value():
    first = "Kiln Yard Pottery, 12 Mill Lane, Oxford. Receipt 00417 for your order of the fifth."
    document = Document(f"{first}\nGreen tea, two pots\nTotal 47.20", readings=[Document(first + " x")])
    total = llmconf.score(schema(total=NUMBER), document, [sample({"total": 47.2})]).fields["total"]
    assert (total.signals.reading, total.alternatives) == (None, [])


def test_several_readings_are_averaged_and_a_repeated_one_counts_once():
    total = field(NUMBER, 47.2, "Total 47.20", "Total: 47.20", "Total 41.20", "Total 41.20")
    assert (total.signals.reading, total.sources) == (0.5, ["reading 2"])
    assert total.alternatives[0].sources == ["reading 3"]


OF_OTHER_PAGES = "Minutes of the parish council, which met on a wet evening to discuss drains. " * 4


@pytest.mark.parametrize(
    "reading", ["", " \n", "|| --", "{}", "  {}\n", "Total 47.20", OF_OTHER_PAGES + "47.20"]
)
def test_an_empty_repeated_or_unrelated_reading_vouches_for_nothing(reading):
    text = PAGE.format("".join(f"Item {number} of this order\n" for number in range(14)) + "Total 47.20")
    alone, result = (
        llmconf.score(schema(total=NUMBER), Document(text, readings=readings), [sample({"total": 47.2})])
        for readings in ([], [Document(reading.format(text))])
    )
    assert result.fields == alone.fields
    assert codes_of(result.warnings) == ["no_second_reading"]


def test_an_engine_that_agrees_on_every_word_is_told_from_a_copy_by_its_confidences():
    def signal(confidence):
        reading = Document("Total 47.20", [(6, 11, confidence)])
        document = Document("Total 47.20", [(6, 11, 0.9)], readings=[reading])
        result = llmconf.score(schema(total=NUMBER), document, [sample({"total": 47.2})])
        return result.fields["total"].signals.reading

    assert (signal(0.9), signal(0.97)) == (None, 1)


@pytest.mark.parametrize(
    ("kind", "value", "text", "expected"),
    [
        (NUMBER, 4491, "Total 44,91", 44.91),
        (DATE, "2024-03-16", "Date 15/03/2024", "2024-03-15"),
        (TEXT, "Oast Hause Stores", "Sold by Oast House Stores", "Oast House Stores"),
    ],
)
def test_a_near_match_in_the_text_is_only_an_alternative(kind, value, text, expected):
    result = field(kind, value, text)
    assert (result.value, result.origin, result.signals.reading) == (value, "samples", None)
    assert offered(result) == [(expected, "text")]
