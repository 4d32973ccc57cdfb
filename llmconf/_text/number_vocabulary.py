"""The words for numbers in a language, worked out from the Unicode CLDR spelling rules."""

import re
from collections.abc import Callable
from functools import cache, lru_cache

from llmconf._text.languages import WORD
from llmconf._text.normalize import without_accents

Phrase = tuple[str, ...]

_SCALES = (100, 10**3, 10**6, 10**9, 10**12)
_MULTIPLES = (1, 2, 3, 5)
"""The word for a scale takes other endings after these."""
_HUNDREDS = range(100, 1000, 100)
_MAX_WORD_LENGTH = 80
_FIRST_LETTERS = 2
"""Most words start as no number word does, which spares them the search for their pieces."""

# What people write and the rules do not.
_EXTRA_WORDS = {
    "en": {"lakh": 10**5, "lakhs": 10**5, "lac": 10**5, "crore": 10**7, "crores": 10**7, "fourty": 40},
    "de": {"zwo": 2, "dreissig": 30},
    "fr": {"septante": 70, "huitante": 80, "nonante": 90, "quatre vingt": 80},
    "es": {"ciento": 100},
    "pt": {"cento": 100, "catorze": 14, "quatorze": 14, "dezasseis": 16, "dezassete": 17, "dezanove": 19},
    "it": {"cent": 100},
    "id": {"sejuta": 10**6},
    "hi": {"लाख": 10**5, "करोड़": 10**7},
    "vi": {"ngàn": 1000},
}
_WORD_FOR_AND = {"en": "and", "de": "und", "fr": "et", "es": "y", "pt": "e", "it": "e", "nl": "en"}
_WORD_FOR_AND |= {"sv": "och", "da": "og", "ar": "و", "he": "ו", "vi": "lẻ"}


class Vocabulary:
    """The phrases for 0 to 99, the hundreds and the scales. Words are in lower case, without accents."""

    def __init__(self, language: str) -> None:
        self.language = language
        self.values = _values_by_phrase(language)
        self.word_for_and = without_accents(_WORD_FOR_AND.get(language, ""))
        self.longest_phrase = max(map(len, self.values))
        self._pieces = {word for phrase in self.values for word in phrase} | {self.word_for_and}
        self._first_letters = {piece[:_FIRST_LETTERS] for piece in self._pieces if piece}
        self.pieces_of = lru_cache(maxsize=65536)(self._pieces_of)

    def _pieces_of(self, word: str) -> Phrase:
        """Split a word such as "zweihundertelf" into number words. Any other word gives none."""
        return self._split(without_accents(word)) if len(word) <= _MAX_WORD_LENGTH else ()

    def _split(self, word: str) -> Phrase:
        if word in self._pieces:
            return (word,)
        if word[:_FIRST_LETTERS] not in self._first_letters and word[:1] not in self._pieces:
            return ()
        for length in range(len(word) - 1, 0, -1):
            if word[:length] in self._pieces and (rest := self.pieces_of(word[length:])):
                return (word[:length], *rest)
        return ()


@cache
def vocabulary_of(language: str) -> Vocabulary:
    return Vocabulary(language)


def _values_by_phrase(language: str) -> dict[Phrase, int]:
    from unicode_rbnf import RbnfEngine  # Imported late, because most documents never need it.

    engine = RbnfEngine.for_language(language)

    def spellings(number: int) -> set[Phrase]:
        return set(map(_phrase, engine.format_number(number).text_by_ruleset.values()))

    values = {_phrase(text): value for text, value in _EXTRA_WORDS.get(language, {}).items()}
    for number in range(100):
        values.update(dict.fromkeys(spellings(number), number))
    for number in _HUNDREDS:
        values.update((phrase, number) for phrase in spellings(number) if len(phrase) == 1)
    for scale in _SCALES:
        for word in _words_for_scale(scale, spellings):
            values.setdefault((word,), scale)
    return values


def _words_for_scale(scale: int, spellings: Callable[[int], set[Phrase]]) -> set[str]:
    """Take the word for a scale from its multiples: "mille" from itself, and "mila" from "duemila"."""
    words = set()
    for multiple in _MULTIPLES:
        prefix = re.compile("|".join(sorted(map("".join, spellings(multiple)), key=len, reverse=True)))
        for phrase in spellings(multiple * scale):
            start = prefix.match(phrase[0])
            if len(phrase) > 1 or (multiple == 1 and not start):
                words.add(phrase[-1])
            elif start:
                words.add(phrase[0][start.end() :])
    return words - {""}


def _phrase(text: str) -> Phrase:
    return tuple(map(without_accents, WORD.findall(text.replace("\xad", ""))))
