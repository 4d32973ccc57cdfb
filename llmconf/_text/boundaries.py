"""Whether a match of letters and digits is really the value, and where the value's edges are."""

from itertools import accumulate
from unicodedata import category

from llmconf._text.index import Span, TextIndex
from llmconf._text.normalize import alnum_lower, ascii_digits
from llmconf._text.numbers import numeral_values
from llmconf._text.patterns import lazy_pattern

# Thai, Lao, Burmese, Khmer, Chinese, Japanese and Korean: a word may touch the next one.
_UNSPACED_SCRIPT = lazy_pattern(r"[\u0e00-\u0eff\u1000-\u11ff\u1780-\u17ff\u2e80-\ud7af\uf900-\ufaff]")
_FIRST_COMBINING_MARK = "\u0300"
_NUMBER_CONTINUES_BEFORE = lazy_pattern(r"[0-9][.,]?\Z|(?<!\S)\.\Z")
_NUMBER_CONTINUES_AFTER = lazy_pattern(r"[.,]?[0-9]")
_DIGIT_RUN = lazy_pattern(r"[0-9]+")
_DECIMAL = lazy_pattern(r"(?<![0-9.,])([0-9]+)[.,]([0-9]{1,2})(?![0-9]|[.,][0-9])")
_TIME_RATIO_OR_FRACTION = lazy_pattern(r"[0-9]{1,2} ?[:/] ?[0-9]{1,2}(?::[0-9]{2})?")
_LONG_REFERENCE = 9
"""A number of this many digits is an account or a reference, which may be punctuated in any way."""
_OPENING_PUNCTUATION = "([{#\"'«“"
_CLOSING_PUNCTUATION = ".)]}?!%\"'»”"


def stands_alone(index: TextIndex, span: Span, needle: str, value: str) -> bool:
    """Tell whether a match is whole words and numbers, and its digits make the value's numbers."""
    start, end = span
    printed = index.ascii_text[start:end]
    # The match may end inside a character, as "e" does in "é".
    if not printed.isascii() and alnum_lower(index.text[start:end]) != needle:
        return False
    if _cuts_a_number(index.ascii_text, start, end, value) or _cuts_a_word(index.ascii_text, start, end):
        return False
    if printed == value or needle.isalpha():
        return True
    if value.isdigit() and any(mark in printed for mark in ".,\n\t"):
        # "6248" is in "6,248", but not in "62.48".
        return len(needle) >= _LONG_REFERENCE or int(needle) in numeral_values(printed)
    plain_value = ascii_digits(value)
    if printed.isdigit() and _TIME_RATIO_OR_FRACTION.fullmatch(plain_value):
        return False
    return same_numbers(printed, plain_value)


def _cuts_a_number(text: str, start: int, end: int, value: str) -> bool:
    if text[end - 1].isdigit() and _NUMBER_CONTINUES_AFTER.match(text, end):
        return True
    if not text[start].isdigit() or value.startswith("."):
        return False
    reach = max(0, start - 2)
    loses_a_minus = value.isdigit() and text[reach:start].lstrip() == "-"
    return loses_a_minus or _NUMBER_CONTINUES_BEFORE.search(text, reach, start) is not None


def _cuts_a_word(text: str, start: int, end: int) -> bool:
    before, after = text[start - 1 : start], text[end : end + 1]
    return _in_one_word(text[start], before) or _in_one_word(text[end - 1], after)


def _in_one_word(edge: str, neighbour: str) -> bool:
    is_mark = neighbour >= _FIRST_COMBINING_MARK and category(neighbour).startswith("M")
    if not (neighbour.isalpha() or is_mark):
        return False
    return not edge.isdigit() and not _UNSPACED_SCRIPT.search(edge + neighbour)


def same_numbers(one: str, other: str) -> bool:
    """Tell whether two texts with the same digits have the same numbers.

    They do not if a break has moved ("1/23" and "12/3"), or a decimal mark is lost ("1.5" and "15").
    """
    runs, other_runs = _DIGIT_RUN.findall(one), _DIGIT_RUN.findall(other)
    breaks, other_breaks = set(accumulate(map(len, runs))), set(accumulate(map(len, other_runs)))
    if not (breaks <= other_breaks or other_breaks <= breaks):
        return False
    return not (_loses_a_decimal_mark(one, other_runs) or _loses_a_decimal_mark(other, runs))


def _loses_a_decimal_mark(text: str, digit_runs: list[str]) -> bool:
    return any(integer + fraction in digit_runs for integer, fraction in _DECIMAL.findall(text))


def with_punctuation(text: str, span: Span, value: str) -> Span:
    """Widen a span by the brackets, quotation marks or full stop that the value opens or ends with."""
    if value[0].isalnum() and value[-1].isalnum():
        return span
    start, end = span
    opening = value.removesuffix(value.lstrip(_OPENING_PUNCTUATION))
    closing = value.removeprefix(value.rstrip(_CLOSING_PUNCTUATION))
    if text.endswith(opening, 0, start):
        start -= len(opening)
    if text.startswith(closing, end):
        end += len(closing)
    return start, end
