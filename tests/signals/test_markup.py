import pytest

import llmconf
from tests.signals.support import DATE, NUMBER, TEXT, field, sample, schema

PAGE = (
    "![img-7.jpeg](img-7.jpeg)\n"
    '<table><tr><td colspan="3">Søren &amp; Datter</td><td>−<b>1.2</b>40,50</td></tr>'
    "<tr><td>12</td><td>450</td><td>9&nbsp;mai&nbsp;2031</td></tr></table>"
)


@pytest.mark.parametrize(
    ("kind", "value"),
    [(TEXT, "Søren & Datter"), (TEXT, "Søren &amp; Datter"), (NUMBER, -1240.5), (DATE, "2031-05-09")],
)
def test_a_value_is_present_with_or_without_its_markup(kind, value):
    assert field(kind, value, PAGE).signals.grounding == 1


@pytest.mark.parametrize("value", [7, 3, 12450, 40.5, 1240.5])
def test_markup_spells_no_number(value):
    assert field(NUMBER, value, PAGE).signals.grounding < 0.9


def test_two_cells_do_not_spell_one_code():
    assert field(TEXT, "12450", PAGE).signals.grounding < 0.9


@pytest.mark.parametrize(
    "quote", ["12 450", "12 | 450", "<td>12</td><td>450</td>", "12</td><td>450", "td>12</td><td>450</t"]
)
def test_a_quote_matches_with_or_without_its_tags(quote):
    assert field(NUMBER, 450, PAGE, quotes={"x": quote}).signals.citation == 1


def test_a_quote_with_tags_and_another_amount_does_not_match():
    assert field(NUMBER, 450, PAGE, quotes={"x": "<td>12</td><td>460</td>"}).signals.citation < 0.6


def test_ocr_confidence_is_that_of_the_word_in_the_given_text():
    text = "<tr><td>Total</td><td>9.50</td></tr>"
    document = llmconf.Document(text, words=[(8, 13, 0.99), (22, 26, 0.4)])
    assert llmconf.score(schema(x=NUMBER), document, [sample({"x": 9.5})]).fields["x"].signals.ocr == 0.4


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ("محمد علي", "الاسم: مُحَمَّدٌ عَلِـــيّ"),
        ("مُحَمَّد", "الاسم: محمد"),
        ("שלום כהן", "\u2067שָׁלוֹם כֹּהֵן\u2069"),
        ("Versicherung", "Ver\xadsiche\u200brung"),
    ],
)
def test_marks_that_change_no_word_are_passed_over(value, text):
    assert field(TEXT, value, text).signals.grounding == 1


WRAPPED = [
    "1  Scharnier aus       4   12,50\n   Edelstahl mit\n   Stift\n2  Leiste              2    3,10",
    "Scharnier aus Edel-    A-7 \nstahl mit Stift        4   12,50\nLeiste                 2    3,10",
    "Scharnier aus 4 12,50\nEdelstahl mit Stift\nLeiste 2 3,10",
    "| 1 | Scharnier aus | 12,50 |\n| | Edelstahl mit Stift | |\n| 2 | Leiste | 3,10 |",
    "<tr><td>1<td>Scharnier aus<td>12,50<tr><td><td>Edelstahl mit Stift<td><tr><td>2<td>Leiste<td>3,10",
    "Scharnier aus          Lager Nord\nEdelstahl mit Stift    Halle B",
]


@pytest.mark.parametrize("text", WRAPPED)
def test_a_cell_that_wraps_in_its_column_is_present(text):
    assert field(TEXT, "Scharnier aus Edelstahl mit Stift", text).signals.grounding == 1
    assert field(TEXT, "Leiste Edelstahl mit Stift", text).signals.grounding < 0.9


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ("ステンレス製の蝶番", "ステンレス製    4    1,250\nの蝶番"),
        (
            "12 Mill Lane, Unit 4, Harbury",
            "Bill to        Ship to\n9 Elm Road     12 Mill Lane\n"
            "Flat 2         Unit 4\nLeeds          Harbury",
        ),
        ("带铜销铰链五金", "螺丝刀组合套装    带铜销   50.00\n                  铰链五金"),
        ("Steel hinge with pin", "2 Steel hinge 50.00 EUR\nwith pin"),
        ("Oak shelf 120 cm", "Oak shelf     2    9.00\n120 cm\nPine     1    4.00"),
        ("Card payment Corner Grocer 4471", "03/14  Card payment      45.90\n       Corner Grocer 4471"),
    ],
)
def test_other_cells_that_wrap(value, text):
    assert field(TEXT, value, text).signals.grounding == 1


@pytest.mark.parametrize(
    "text",
    [
        "Red oak    2   9.00\nPine dowel   5   1.20",
        "Red oak      9.00 euros\nPine dowel   1.20 euros",
        "Red oak      north   dry\nPine dowel   south   wet",
        "Red oak 2 9.00\nPine dowel 5 1.20",
        "| Red oak | 9.00 |\n| Pine dowel | 1.20 |",
        "| Red oak | north |\n| Pine dowel | south |",
        "| Red oak | 9.00 | |\n| | | Pine dowel |",
        "Red oak    2   9.00\n               Pine dowel",
    ],
)
def test_other_rows_and_columns_do_not_continue_a_cell(text):
    assert field(TEXT, "Red oak Pine dowel", text).signals.grounding < 0.9


@pytest.mark.parametrize(
    ("value", "text", "passage"),
    [
        ("years", "It appears to be so", "appears"),
        ("years", "It disappears", None),
        ("years of notice", "It appears of notice", "appears of notice"),
        ("Москва", "Подмосковье", None),
        ("Goreng", "NASIG0RENG 5", "G0RENG"),
        ("Amount due", "TOTALAMOUNTDVETODAY", "AMOUNTDVE"),
        ("Chicken", "FriedChickanRice", "Chickan"),
        ("北京科技公司", "甲方北京科枝公司签字", "北京科枝公司"),
    ],
)
def test_a_near_match_is_whole_words_where_words_can_be_told_apart(value, text, passage):
    span = field(TEXT, value, text).span
    assert (span and text[slice(*span)]) == passage
