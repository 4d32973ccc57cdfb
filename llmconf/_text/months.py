"""Month names, from the Unicode CLDR data in Babel."""

from collections.abc import Iterator
from functools import cache, lru_cache

from llmconf._text.normalize import without_accents

_ENGLISH = "january february march april may june july august september october november december"
_SHORTEST_ABBREVIATION = 3
_LANGUAGES = (
    "af ar ar_SY az bg bn ca cs cy da de de_AT el es es_UY et eu fa fi fil fr ga gl he hi hr hu hy id is it "
    "ka kk lt lv mr ms nb nl pl pt ro ru sk sl sq sr sr_Latn sv sw ta te th tr uk ur"
)


@lru_cache(maxsize=4096)
def month_numbers(word: str) -> frozenset[int]:
    """Return the months that a word names: none, one, or two where languages differ ("listopad")."""
    key = _month_key(word)
    if len(key) >= _SHORTEST_ABBREVIATION:
        for number, name in enumerate(_ENGLISH.split(), 1):
            if name.startswith(key):
                return frozenset({number})
    return frozenset(_months_of_other_languages().get(key, ()))


def _month_key(word: str) -> str:
    return without_accents(word.strip(" ."))


@cache
def _months_of_other_languages() -> dict[str, set[int]]:
    months = {"mrz": {3}}  # German software writes this for März, and CLDR lacks it.
    for language in _LANGUAGES.split():
        for number, name in _month_names(language):
            # Catalan names come with "de" or "d’". Any other name of two words is left out.
            words = name.removeprefix("de ").split()
            if len(words) == 1:
                months.setdefault(_month_key(words[0].rpartition("’")[2]), set()).add(number)
    return months


def _month_names(language: str) -> Iterator[tuple[int, str]]:
    from babel import Locale  # Imported late, because it is slow to load and English does not need it.

    names = Locale.parse(language).months
    for context in ("format", "stand-alone"):
        for width in ("wide", "abbreviated"):
            yield from names[context][width].items()
