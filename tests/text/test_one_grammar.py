"""What grounds a value in a document is read as that value in a cell."""

import datetime as dt
from decimal import Decimal

import pytest
from babel.dates import format_date
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from llmconf._spreadsheets import AmbiguousCell, Conventions, read_cell
from llmconf._text.index import TextIndex
from tests.signals.support import DATE, NUMBER, field

KINDS = {"number": NUMBER, "date": DATE, "time": {"type": "string", "format": "time"}}


def grounds(spelling, kind, value):
    return field(KINDS[kind], value, f"Value: {spelling}\n").signals.grounding == 1


@pytest.mark.parametrize(
    ("spelling", "kind", "value"),
    [
        ("15/03/2567", "date", "2024-03-15"),
        ("令和6年3月15日", "date", "2024-03-15"),
        ("15th day of March 2024", "date", "2024-03-15"),
        ("29/02/2567", "date", "2024-02-29"),
        ("15 tháng 3 năm 2024", "date", "2024-03-15"),
        ("31 Dec 9999", "date", "9999-12-31"),
        ("▲5", "number", -5),
        ("1.2E+3", "number", 1200),
        ("Rs. 500/-", "number", 500),
        ("14h30", "time", "14:30:00"),
    ],
)
def test_a_document_and_a_cell_agree(spelling, kind, value):
    assert grounds(spelling, kind, value)
    assert read_cell(spelling, kind) == read_cell(spelling, kind, Conventions("dmy", "point")) == value


def test_a_credit_may_have_either_sign_in_both():
    assert grounds("5.00 CR", "number", 5) and grounds("5.00 CR", "number", -5)
    with pytest.raises(AmbiguousCell, match=r"could be 5\.00 or -5\.00"):
        read_cell("5.00 CR", "number")


@pytest.mark.parametrize(("spelling", "size"), [("(3)", 3), ("- 7.25", 7.25), ("(6%)", 6), ("7.25 -", 7.25)])
def test_marks_that_may_be_punctuation_in_a_sentence_are_a_minus_in_a_cell(spelling, size):
    assert grounds(spelling, "number", size)
    assert read_cell(spelling, "number", Conventions(percent="points")) == -size


def assert_cell_agrees(spelling, kind, grounded):
    """The cell is the one value that is grounded, or is refused because several are."""
    assert grounded
    try:
        assert [read_cell(spelling, kind)] == list(grounded)
    except AmbiguousCell:
        assert len(grounded) > 1


@st.composite
def amounts(draw):
    """Draw a spelling, and the sizes that it could be taken for."""
    size = Decimal(draw(st.integers(100, 10**10))).scaleb(-draw(st.integers(0, 3)))
    marks = draw(st.sampled_from([",.", ".,", "'.", "’.", "\xa0,", "\u202f,", "٬٫"]))
    numeral = format(size, draw(st.sampled_from([",f", "f", "E"]))).translate(str.maketrans(",.", marks))
    digits = draw(st.sampled_from(["0123456789", "٠١٢٣٤٥٦٧٨٩", "０１２３４５６７８９"]))
    price = draw(st.sampled_from(["{}", "${}", "US${}", "EUR {}", "R{}", "Rs. {}", "{} €", "{}₴"]))
    sign = draw(st.sampled_from(["{}", "+{}", "-{}", "−{}", "{}-", "({})", "▲{}", "{} CR"]))
    # A triangle or a credit mark stands right beside the digits.
    template = price.format(sign) if sign in ("▲{}", "{} CR") else sign.format(price)
    spelling = template.format(numeral.translate(str.maketrans("0123456789", digits)))
    return spelling, [float(size.scaleb(power)) for power in (-3, 0, 3)]


@settings(max_examples=300)
@given(amounts())
def test_a_number_that_grounds_is_read_the_same_in_a_cell(amount):
    spelling, sizes = amount
    values = [*sizes, *(-size for size in sizes)]
    assert_cell_agrees(spelling, "number", [value for value in values if grounds(spelling, "number", value)])


DAYS = st.dates(dt.date(1950, 1, 1), dt.date(2049, 12, 31))
FORMATS = [
    "%d/%m/%Y", "%m/%d/%y", "%y/%m/%d", "%d. %m. %Y", "%Y-%m-%d", "%Y%m%d", "%d%m%Y", "%m%d%Y", "%d-%b-%y",
    "%d%b%Y", "%B %d, %Y", "%a, %b. %dth %Y", "the %dth day of %B, %Y", "%Y %B %d",
]  # fmt: skip
LOCALES = ["ca", "de", "es", "fr", "he", "hi", "hr", "hu", "ja", "ko", "lt", "pl", "ru", "tr", "vi", "zh"]
DATE_SPELLINGS = (
    st.builds(dt.date.strftime, DAYS, st.sampled_from(FORMATS))
    | st.builds(format_date, DAYS, st.sampled_from(["medium", "long"]), st.sampled_from(LOCALES))
    | DAYS.map(lambda day: f"{day.day}/{day.month}/{day.year + 543}")
)


@settings(max_examples=300)
@given(DATE_SPELLINGS)
def test_a_date_that_grounds_is_read_the_same_in_a_cell(spelling):
    # A document's year of two digits may be of either century, and a cell's is one of these.
    days = [day for day in TextIndex(spelling).dates if 1950 <= day[0] < 2050]
    values = [f"{year}-{month:02}-{day:02}" for year, month, day in days if is_real(year, month, day)]
    assume(values)
    assert all(grounds(spelling, "date", value) for value in values)
    assert_cell_agrees(spelling, "date", values)


def is_real(year, month, day):
    return (dt.date(year, month, 1) + dt.timedelta(day - 1)).month == month


@given(st.times(), st.sampled_from(["%H:%M", "%H.%M", "%Hh%M", "%I:%M %p", "%I:%M%p"]))
def test_a_time_that_grounds_is_read_the_same_in_a_cell(moment, time_format):
    spelling, value = moment.strftime(time_format), moment.strftime("%H:%M:00")
    assert grounds(spelling, "time", value)
    assert read_cell(spelling, "time") == value
