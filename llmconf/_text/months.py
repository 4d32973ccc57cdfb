"""Month names, from the Unicode CLDR data in Babel."""

import unicodedata
from functools import cache, lru_cache

_ENGLISH = "january february march april may june july august september october november december"
_LANGUAGES = (
    "af ar ar_SY az bg bn ca cs cy da de de_AT el es es_UY et eu fa fi fil fr ga gl he hi hr hu hy id is it "
    "ka kk lt lv mr ms nb nl pl pt ro ru sk sl sq sr sr_Latn sv sw ta te th tr uk ur"
)


def _plain(word: str) -> str:
    """OCR and typists often lose the accents."""
    letters = unicodedata.normalize("NFKD", word.casefold().strip(" .").replace("ı", "i"))
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


@cache
def _other_languages() -> dict[str, set[int]]:
    from babel import Locale

    names: dict[str, set[int]] = {"mrz": {3}}
    for language in _LANGUAGES.split():
        months = Locale.parse(language).months
        for context in ("format", "stand-alone"):
            for width in ("wide", "abbreviated"):
                for number, name in months[context][width].items():
                    # Two words, unless one is "de", tell months apart only together.
                    if len(words := name.removeprefix("de ").split()) == 1:
                        names.setdefault(_plain(words[0].split("’")[-1]), set()).add(number)
    return names


@lru_cache(maxsize=4096)
def month_numbers(word: str) -> frozenset[int]:
    """The months that a word names: none, one, or two where languages differ ("listopad")."""
    plain = _plain(word)
    for number, name in enumerate(_ENGLISH.split(), 1):
        if len(plain) >= 3 and name.startswith(plain):
            return frozenset({number})
    return frozenset(_other_languages().get(plain, ()))
