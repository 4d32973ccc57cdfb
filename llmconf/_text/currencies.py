"""How a currency is written beside an amount."""

from llmconf._text.patterns import lazy_pattern

SYMBOL = "[$¢-¥֏؋৲৳૱௹฿៛₠-⃀﷼﹩]"
"""A pattern for one currency symbol."""

_SYMBOL_WITH_COUNTRY = rf"[A-Z]{{0,3}}{SYMBOL}"
_LOCAL_NAME = "(?i:kr|rp|rm|rs|fr|sfr|zł|kč|ft|lei|tl|r|руб|грн|лв|円|元|원)"
_CODE = "[A-Z][A-Za-z]{1,2}"

CURRENCY = rf"(?:{_SYMBOL_WITH_COUNTRY}|(?:{_CODE}|{_LOCAL_NAME})\.?)"
"""A pattern for a currency in a document. It takes any short code, because OCR may have misread one."""

_KNOWN_SYMBOL_OR_NAME = lazy_pattern(rf"{_SYMBOL_WITH_COUNTRY}|{_LOCAL_NAME}\.?")
_FRACTION_OR_MULTIPLE = lazy_pattern(rf".*¢|(?:K|MM?){SYMBOL}")
"""50¢ is 0.50, and 5 M€ is five million."""


def is_currency(word: str) -> bool:
    """Tell whether the word is a known currency. Any other word may change an amount, as "Mio" does."""
    if _KNOWN_SYMBOL_OR_NAME.fullmatch(word):
        return not _FRACTION_OR_MULTIPLE.fullmatch(word)
    from babel.core import get_global  # Imported late, because it is slow to load.

    return word.rstrip(".").upper() in get_global("all_currencies")
