import pytest

from llmconf._review.typed_values import TypedError, read_typed
from llmconf._schema import compile_schema
from llmconf._spreadsheets import Conventions
from tests.review.documents import schema_of

FIELDS = compile_schema(
    schema_of(
        amount={"type": "number"},
        whole={"type": "integer"},
        day={"type": "string", "format": "date"},
        moment={"type": "string", "format": "date-time"},
        either={"type": ["number", "string"]},
        anything={},
    )
).root.children


def read(field, text, extracted=None, **conventions):
    return read_typed(text, FIELDS[field], Conventions(**conventions), extracted)


@pytest.mark.parametrize(
    ("field", "text", "conventions", "meanings"),
    [
        ("whole", "1.234", {}, [1234]),
        ("whole", "1,234", {}, [1234]),
        ("whole", "1.000", {}, [1, 1000]),
        ("whole", "12 all", {}, [12]),
        ("whole", "1e3", {}, [1000]),
        ("amount", "12 top", {}, [12]),
        ("amount", "12 TOP", {}, [12]),
        ("amount", "try 12", {}, [12]),
        ("amount", "12r", {}, [12]),
        ("amount", "44e1", {}, [440]),
        ("amount", "4.4E-1", {"decimal": "point"}, [0.44]),
        ("amount", "1.234", {}, [1.234, 1234]),
        ("amount", "12-", {}, [-12]),
        ("amount", "(12.50)", {}, [-12.5]),
        ("amount", "5.00 CR", {}, [5, -5]),
        ("amount", "12.5%", {}, [12.5, 0.125]),
        ("amount", "27.8", {"decimal": "comma"}, [27.8]),
        ("day", "03/04/2026", {}, ["2026-04-03", "2026-03-04"]),
        ("moment", "03/04/2026 14:30", {}, ["2026-04-03T14:30:00", "2026-03-04T14:30:00"]),
    ],
)
def test_an_odd_or_ambiguous_value_gets_a_question_whose_answers_get_none(field, text, conventions, meanings):
    with pytest.raises(TypedError, match=r"^Does .* mean .*\?$") as asked:
        read(field, text, **conventions)
    assert [read(field, choice.text, **conventions) for choice in asked.value.choices] == meanings


@pytest.mark.parametrize(
    ("field", "text", "conventions", "value"),
    [
        ("whole", "1234", {}, 1234),
        ("whole", "1,234,567", {}, 1234567),
        ("whole", "1.234", {"decimal": "comma"}, 1234),
        ("amount", " -12,50 ", {}, -12.5),
        ("amount", "0.125", {}, 0.125),
        ("amount", "$1,200.50", {}, 1200.5),
        ("amount", "RM27.80", {}, 27.8),
        ("amount", "1 200,50 EUR", {}, 1200.5),
        ("amount", "15%", {"percent": "fraction"}, 0.15),
        ("day", "15 March 2026", {}, "2026-03-15"),
        ("day", "03/04/2026", {"date_order": "dmy"}, "2026-04-03"),
    ],
)
def test_a_plain_value_gets_no_question(field, text, conventions, value):
    assert read(field, text, **conventions) == value


@pytest.mark.parametrize(
    ("field", "text"),
    [("whole", "1.5"), ("whole", "1.2.3"), ("amount", "1e999"), ("amount", "27.8O"), ("day", "soon")],
)
def test_what_is_no_such_value_is_refused_without_choices(field, text):
    with pytest.raises(TypedError, match="is not a") as refused:
        read(field, text)
    assert not refused.value.choices


@pytest.mark.parametrize(
    ("field", "extracted", "text", "value"),
    [
        ("either", 4.1, "4.2", 4.2),
        ("either", 4.1, "<0.5", "<0.5"),
        ("either", "A1", "42", "42"),
        ("either", None, "007", "007"),
        ("either", None, "[1]", "[1]"),
        ("anything", {"a": 1}, '{"a": 2}', {"a": 2}),
        ("anything", None, "[sic] as printed", "[sic] as printed"),
    ],
)
def test_a_field_of_no_one_type_takes_json_that_fits_it(field, extracted, text, value):
    assert read(field, text, extracted) == value


def test_an_edit_of_three_decimals_is_not_read_as_thousands():
    with pytest.raises(TypedError, match=r"mean 1\.235 or 1235"):
        read("amount", "1.235", extracted=1.234, decimal="comma")
