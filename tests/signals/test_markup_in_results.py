import pytest

from tests.signals.support import DATE, NUMBER, TEXT, field
from tests.signals.test_markup import PAGE, WRAPPED
from tests.signals.test_rows import CAKE, LAYOUTS, TEA, codes, html, score


@pytest.mark.parametrize(
    ("kind", "value", "source"),
    [
        (TEXT, "Søren & Datter", "Søren &amp; Datter"),
        (TEXT, "Søren &amp; Datter", "Søren &amp; Datter"),
        (NUMBER, -1240.5, "1.2</b>40,50"),
        (NUMBER, 450, "450"),
        (DATE, "2031-05-09", "9&nbsp;mai&nbsp;2031"),
    ],
)
def test_a_span_indexes_the_text_that_was_given(kind, value, source):
    result = field(kind, value, PAGE)
    assert result.signals.grounding == 1
    assert PAGE[slice(*result.span)] == source


@pytest.mark.parametrize("text", WRAPPED)
def test_the_span_of_a_wrapped_cell_covers_all_its_lines(text):
    passage = text[slice(*field(TEXT, "Scharnier aus Edelstahl mit Stift", text).span)]
    assert passage.startswith("Scharnier") and passage.endswith("Stift")


def test_a_reason_quotes_the_text_as_it_is_shown():
    assert 'it is not in the text, which has "Søren & Datter"' in field(TEXT, "Søren & Dotter", PAGE).reasons


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_row_printed_again_is_a_reason(layout):
    text = layout([TEA, TEA, CAKE])
    assert "row_printed_again" in codes(score(text, [TEA, CAKE]).fields["items"])
    assert "row_printed_again" not in codes(score(text, [TEA, TEA, CAKE]).fields["items"])


def test_that_reason_shows_the_row():
    reasons = score(html([TEA, TEA, CAKE]), [TEA, CAKE]).fields["items"].reasons
    assert reasons == ['a row is printed more often than it was returned: "Tea 2 14.25"']
