"""Find a phone number that is printed in another format, with or without its country code."""

from itertools import islice

from llmconf._signals.grounding.countries import countries_named
from llmconf._signals.grounding.match import TextMatch
from llmconf._text.amounts import PARTIAL, PRESENT
from llmconf._text.index import Span, TextIndex
from llmconf._text.normalize import ascii_digits
from llmconf._text.patterns import lazy_pattern

_PHONE = lazy_pattern(r"(?:tel:)?\(?(?P<plus>\+|00(?=[1-9]))?(?P<number>[0-9 \xa0()./-]{7,24})")
_NOT_A_DIGIT = lazy_pattern(r"[^0-9]")
_PRINTED = lazy_pattern(r"[0-9]+(?:[ \xa0()./-]{1,3}[0-9]+)*")
_PREFIX = lazy_pattern(
    r"(?<![\w+])(?:\(?(?:\+|00|011 ) ?(?P<country>[1-9][0-9]{0,2})[ \xa0)./-]{0,3})?"
    r"(?:\(?(?P<trunk>06?|1|8)\)?[ \xa0./-]{0,2})?\(?\Z"
)
_PREFIX_REACH = len("(+999) - (0) (")
_GOES_ON = lazy_pattern(r"[0-9]|[ .-][0-9]{1,4}(?![\w/:-]|[ .)][0-9])")
_COUNTRY_CODE = lazy_pattern(r"\+ ?([1-9][0-9]{0,2})[ ()./-]*[0-9][0-9 ()./-]{5}")
_SHORTEST_NUMBER = 7
_MAX_PLACES = 50


def find_phone(index: TextIndex, value: str) -> TextMatch | None:
    """Find a text that may be a phone number. Return None if it is none, or is not printed."""
    phone = _PHONE.fullmatch(ascii_digits(value).strip())
    digits = _NOT_A_DIGIT.sub("", phone["number"]) if phone else ""
    if phone is None or len(digits) < _SHORTEST_NUMBER:
        return None
    if phone["plus"]:
        return _find_international(index, phone["number"])
    # Without a prefix, the same digits have been judged as text.
    spans = [
        span for span, country, trunk in _places(index, digits.removeprefix("0")) if country or trunk == "1"
    ]
    return TextMatch(PRESENT, spans) if spans else None


def _find_international(index: TextIndex, number: str) -> TextMatch | None:
    import phonenumbers  # Imported late, because few schemas have a phone number.

    try:
        parsed = phonenumbers.parse(f"+{number}")
    except phonenumbers.NumberParseException:
        return None
    code = str(parsed.country_code)
    places = _places(index, phonenumbers.national_significant_number(parsed))
    if spans := [span for span, country, _ in places if country == code]:
        return TextMatch(PRESENT, spans)
    regions = phonenumbers.region_codes_for_country_code(int(code))
    own_trunk = phonenumbers.ndd_prefix_for_region(regions[0], True)
    spans = [span for span, country, trunk in places if not country and trunk in (None, own_trunk)]
    if not spans:
        return None
    fits = _fits_the_text(index, code, regions)
    is_likely = phonenumbers.is_valid_number(parsed) if fits is None else fits
    return TextMatch(PRESENT if is_likely else PARTIAL, spans)


def _fits_the_text(index: TextIndex, code: str, regions: tuple[str, ...]) -> bool | None:
    """Tell whether a country code agrees with the text's countries and phone numbers, if it has any."""
    named, printed = countries_named(index), _COUNTRY_CODE.findall(index.ascii_text)
    if not named and not printed:
        return None
    return not named.isdisjoint(regions) or any(other.startswith(code) for other in printed)


def _places(index: TextIndex, national: str) -> list[tuple[Span, str | None, str | None]]:
    """Return each place of a national number, with the country code and trunk prefix before it."""
    text, places = index.ascii_text, []
    for start, end in islice(index.exact(national), _MAX_PLACES):
        prefix = _PREFIX.search(text, max(0, start - _PREFIX_REACH), start)
        if prefix and _PRINTED.fullmatch(text, start, end) and not _GOES_ON.match(text, end):
            places.append(((prefix.start(), end), prefix["country"], prefix["trunk"]))
    return places
