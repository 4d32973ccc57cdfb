from hypothesis import given
from hypothesis import strategies as st

from llmconf._text.normalize import alnum_lower, ascii_digits, name_key


@given(st.text())
def test_ascii_digits_keeps_every_offset(text):
    assert len(ascii_digits(text)) == len(text)


@given(st.text(), st.text())
def test_alnum_lower_converts_each_character_by_itself(one, other):
    assert alnum_lower(one + other) == alnum_lower(one) + alnum_lower(other)


def test_a_text_with_many_different_characters_is_converted_like_one_with_few():
    text = "Ärger ß İı 𝚤 ﬁ ٣٫٥ ０． Привет, мир! “x” \ud800 −5"
    assert alnum_lower(text) == "".join(map(alnum_lower, text))
    assert ascii_digits(text) == "".join(map(ascii_digits, text))


def test_names_match_without_case_or_punctuation():
    assert name_key("Seller Name") == name_key("seller.name") == name_key("ＳＥＬＬＥＲ_NAME")


def test_names_that_differ_in_a_vowel_sign_stay_apart():
    assert name_key("कुल") != name_key("कल")
