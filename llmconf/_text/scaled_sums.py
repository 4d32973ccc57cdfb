"""Numbers that are a sum of numerals with scale words, such as "2 lakh 50 thousand"."""

from decimal import Decimal

from llmconf._text.patterns import lazy_pattern
from llmconf._text.scales import scale_after

_TERM = lazy_pattern(r"(?<![\d.,])[0-9]{1,3}(?![\d/:%-]|[.,]\d)")
_BETWEEN_TERMS = lazy_pattern(r"\.?[ \xa0]")
_TERM_BEFORE = lazy_pattern(r"(?<![\d.,])[0-9]{1,3}(?=[ \xa0][^\s\d]{2,12}[ \xa0]\Z)")
_TERM_REACH = len("999 ") + 13
_SMALLEST_SCALE = 1000


def sum_from(text: str, start: int) -> tuple[Decimal, int] | None:
    """Return the value and the end of the sum that starts here. It has two scale words or more.

    >>> sum_from("2 lakh 50 thousand 300", 0)
    (Decimal('250300'), 22)
    """
    parts: list[Decimal] = []
    limit, end = Decimal("Infinity"), start
    while term := _TERM.match(text, start):
        scale = scale_after(text, *term.span())
        factor = Decimal(scale.factor if scale else 1)
        # After one scale word, a bare number is more often another fact: "3 million 40 stores".
        if int(term[0]) * factor >= limit or (factor < _SMALLEST_SCALE and (scale or len(parts) < 2)):
            break
        parts.append(int(term[0]) * factor)
        limit, end = factor, scale.end if scale else term.end()
        between = _BETWEEN_TERMS.match(text, end)
        if between is None:
            break
        start = between.end()
    return (sum(parts, Decimal(0)), end) if len(parts) > 1 else None


def is_term_of_a_sum(text: str, start: int) -> bool:
    """Tell whether the numeral that starts here is only a part of such a sum."""
    before = _TERM_BEFORE.search(text, max(0, start - _TERM_REACH), start)
    return bool(sum_from(text, start) or (before and sum_from(text, before.start())))
