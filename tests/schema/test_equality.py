import unicodedata
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from llmconf._schema.equality import alnum_key, any_key, date_key, exact_key, key_for, number_key

KEYS = [any_key, alnum_key, exact_key, number_key, date_key, key_for("datetime", None), key_for("time", None)]
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
)


@given(JSON, st.sampled_from(KEYS))
def test_every_value_has_a_key_and_equals_itself(value, key):
    assert len({key(value), key(value)}) == 1


@pytest.mark.parametrize("key", KEYS)
def test_null_and_blank_are_equal_but_zero_and_false_are_not_null(key):
    assert key(None) is key("") is key(" \n") is None
    assert None not in (key(0), key(False))
    assert key(0) != key(False)


@given(st.text(st.characters(categories=["L", "Nd", "Zs"], max_codepoint=0x52F, exclude_characters="ı")))
def test_unicode_form_case_and_spacing_do_not_matter(text):
    assert any_key(text) == any_key(f" {unicodedata.normalize('NFD', text).upper().replace(' ', '  ')}\n")


@given(st.decimals(-(10**9), 10**9, places=2), st.decimals(-(10**9), 10**9, places=2))
def test_numbers_compare_by_value_in_any_form(a, b):
    assert (number_key(float(a)) == number_key(f"{b}00")) == (a == b)
    assert number_key(float(a)) == number_key(f"{a}00")


def test_long_decimals_keep_every_digit():
    assert number_key("12345678901234567890.01") == Decimal("12345678901234567890.010")
    assert number_key("12345678901234567890.01") != number_key("12345678901234567890.02")


def test_alnum_ignores_punctuation_but_not_vowel_signs():
    assert alnum_key("A.B. & Co") == alnum_key("ab co")
    assert alnum_key("कमल") != alnum_key("कमला")


def test_alnum_keeps_the_point_in_a_number():
    assert key_for("number", "alnum")("12.00") != key_for("number", "alnum")("1200")


def test_an_ambiguous_date_equals_neither_reading():
    assert date_key("03/04/2026") not in (date_key("2026-03-04"), date_key("2026-04-03"))


@pytest.mark.parametrize("key", [any_key, alnum_key])
@pytest.mark.parametrize(
    ("typeset", "plain"),
    [
        ("D’Arcy", "D'Arcy"),
        ("DʼArcy", "D´Arcy"),
        ("“The Oast”", '"The Oast"'),
        ("„Oast“ «Kiln»", '"Oast" "Kiln"'),
        ("2019–2021 — draft", "2019-2021 - draft"),
        ("−4 °C", "-4 °c"),
        ("5′ 11″", "5' 11\""),
        ("12 m² of CO₂", "12 m2 of CO2"),
        ("1ˢᵗ ﬂoor", "1st floor"),
    ],
)
def test_typography_does_not_matter(key, typeset, plain):
    assert key(typeset) == key(plain)
    assert exact_key(typeset) != exact_key(plain)


@pytest.mark.parametrize("key", [any_key, alnum_key])
@pytest.mark.parametrize(
    ("one", "other"),
    [("2³", "23"), ("10⁻³ g", "10-3 g"), ("10⁻³", "10³"), ("101₂", "1012"), ("10²", "10₂"), ("1½", "11/2")],
)
def test_a_power_a_base_and_a_fraction_keep_their_meaning(key, one, other):
    assert key(one) != key(other)


@pytest.mark.parametrize(
    ("typeset", "plain"), [("10⁶/mL", "10^6/ml"), ("10⁻³", "10^-3"), ("2¾ in", "2 3/4 in"), ("(½)", "(1/2)")]
)
def test_a_power_or_fraction_equals_its_plain_spelling(typeset, plain):
    assert any_key(typeset) == any_key(plain)
