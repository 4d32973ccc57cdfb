"""The numbers of a document that are not one numeral: words, fractions, and sums such as "1億2,300万"."""

import re
from collections.abc import Iterator
from decimal import Decimal
from unicodedata import normalize

from llmconf._text.number_words import SpelledNumber, find_number_words
from llmconf._text.patterns import lazy_pattern
from llmconf._text.scales import CHINESE_PERCENT, scale_after

_FRACTION = lazy_pattern(
    r"(?<![\d.,/])(?:(?P<whole>\d{1,6})[ -]?)??"
    r"(?:(?P<sign>[¼-¾⅐-⅞])|(?<!\d)(?P<parts>[1-9]\d?[/⁄](?:[2-68]|16|32|64))(?![\d/]|[.,]\d))"
)
_MAY_HAVE_FRACTION = lazy_pattern(r"[¼-¾⅐-⅞/⁄](?:(?<![/⁄])|[1-68](?<![\d/]{4}.)(?![\d/]{2}))")
_PAGE = lazy_pattern(r"(?:page|seite|p[aá]gina|pag|blatt|sheet|\bp)\W{0,2}\Z", re.IGNORECASE)
_PAGE_REACH = len("pagina: ")
_ROUNDED_PLACES = (2, 3, 4)
_HALF_A = lazy_pattern(r"\b[Hh]alf (?:a )?(million|billion)|\b([Hh]alf a )?dozen\b")
_ENGLISH_SCALES = {"million": 10**6, "billion": 10**9}

_DIGITS = (
    "〇零영",
    "一壹壱일",
    "二贰貳弐两兩이",
    "三叁參参삼",
    "四肆사",
    "五伍오",
    "六陆陸육",
    "七柒칠",
    "八捌팔",
    "九玖구",
)
_DIGIT_VALUES = {char: value for value, chars in enumerate(_DIGITS) for char in chars}
_UNITS = {"十拾십": 10, "百佰백": 100, "千仟阡천": 1000, "万萬만": 10**4, "億亿억": 10**8, "兆조": 10**12}
_UNIT_VALUES = {char: value for chars, value in _UNITS.items() for char in chars}
_MYRIAD = 10**4
_DIGIT, _UNIT = f"[{''.join(_DIGITS)}]", f"[{''.join(_UNITS)}]"
_CJK_TERM = lazy_pattern(rf"\d{{1,12}}(?:,\d{{3}})*(?:\.\d+)?|{_DIGIT}|{_UNIT}")
_CJK_NUMBER = lazy_pattern(
    rf"(?<![\d.,])(?P<whole>(?:{_CJK_TERM.pattern}|(?<=[만억조]) (?=\d)){{1,40}}+)"
    rf"(?:[元圆圓]零?(?:(?P<tenths>{_DIGIT})角)?(?:(?P<hundredths>{_DIGIT})分)?)?"
)
_HAS_CJK_NUMERAL = lazy_pattern(f"{_DIGIT}|{_UNIT}")
# Alone, these characters are parts of ordinary words and names, so a counter must follow.
_COUNTER = lazy_pattern(r" ?(?:[元圆圓円年日天名件個个台份次倍%원]|[ヶかカ]月|周|週)")


def find_spelled_numbers(text: str) -> dict[Decimal, list[tuple[int, int]]]:
    """Return the spans of each such number, in a text that has been through `ascii_digits`."""
    numbers = [*_with_halves(find_number_words(text), text), *_fractions(text), *_cjk_numbers(text)]
    spans: dict[Decimal, list[tuple[int, int]]] = {}
    for value, start, end in sorted(numbers, key=lambda number: number.start):
        spans.setdefault(value, []).append((start, end))
        scale = scale_after(text, start, end)
        if scale and scale.factor < 1:
            spans.setdefault(value * scale.factor, []).append((start, scale.end))
    return spans


def _with_halves(numbers: list[SpelledNumber], text: str) -> list[SpelledNumber]:
    """Add "half a million" and dozens, which the spelling rules do not have."""
    if "alf " not in text and "dozen" not in text:
        return numbers
    by_end = {number.end: number for number in numbers}
    for match in _HALF_A.finditer(text):
        if match[1]:
            number = SpelledNumber(Decimal(_ENGLISH_SCALES[match[1]] // 2), *match.span())
        elif count := by_end.pop(match.start() - 1, None):
            number = SpelledNumber(count.value * 12, count.start, match.end())
        else:
            number = SpelledNumber(Decimal(6 if match[2] else 12), *match.span())
        if number.end not in by_end or number.start < by_end[number.end].start:
            by_end[number.end] = number
    return list(by_end.values())


def _fractions(text: str) -> Iterator[SpelledNumber]:
    if not _MAY_HAVE_FRACTION.search(text):
        return
    for match in _FRACTION.finditer(text):
        above, below = map(int, re.split("[/⁄]", match["parts"] or normalize("NFKC", match["sign"])))
        if above >= below or _PAGE.search(text, max(0, match.start() - _PAGE_REACH), match.start()):
            continue
        value = int(match["whole"] or 0) + Decimal(above) / below
        is_exact = value == round(value, 6)
        for rounded in [value] if is_exact else [round(value, places) for places in _ROUNDED_PLACES]:
            yield SpelledNumber(rounded, *match.span())


def _cjk_numbers(text: str) -> Iterator[SpelledNumber]:
    if text.isascii() or not _HAS_CJK_NUMERAL.search(text):
        return
    for match in _CJK_NUMBER.finditer(text):
        whole = match["whole"]
        terms = _CJK_TERM.findall(whole)
        is_percentage = text.endswith(CHINESE_PERCENT, 0, match.start())
        is_counted = is_percentage or _COUNTER.match(text, match.end("whole")) is not None
        if not _HAS_CJK_NUMERAL.search(whole) or not (is_counted or whole[0].isdigit() or len(terms) > 2):
            continue
        # "千円" names a unit, and the "일" of "15일" is the word for a day.
        is_unit_alone = all(_UNIT_VALUES.get(term, 0) > 10 for term in terms)
        value = None if is_unit_alone else _cjk_value(terms)
        if value is not None:
            cents = 10 * _DIGIT_VALUES.get(match["tenths"], 0) + _DIGIT_VALUES.get(match["hundredths"], 0)
            yield SpelledNumber(value + Decimal(cents) / 100, *match.span())


def _cjk_value(terms: list[str]) -> Decimal | None:
    """Add up digits and units. Return None for two digits in a row, which are no such sum."""
    total = below_myriad = digit = Decimal(0)
    for term in terms:
        unit = _UNIT_VALUES.get(term)
        if unit is None:
            if digit:
                return None
            digit = Decimal(_DIGIT_VALUES.get(term, term.replace(",", "")))
        elif unit < _MYRIAD:
            below_myriad, digit = below_myriad + (digit or 1) * unit, Decimal(0)
        else:
            count = below_myriad + digit
            total = total + count * unit if total > unit else (total + count) * unit
            below_myriad = digit = Decimal(0)
    return total + below_myriad + digit
