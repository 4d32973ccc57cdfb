"""Find a quote in the text. One that is close in its letters but not in its meaning is a poor match."""

from itertools import islice, pairwise
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from llmconf._signals.grounding.negation import has_negation, same_negations
from llmconf._text.boundaries import same_numbers
from llmconf._text.index import Span, TextIndex
from llmconf._text.marks import same_comparators
from llmconf._text.normalize import alnum_lower, ascii_digits, ocr_shape, words_of
from llmconf._text.patterns import lazy_pattern
from llmconf._text.ticks import same_ticks

_LETTER = lazy_pattern(r"[^\W\d]")
_MAY_HAVE_MARKS = lazy_pattern(r"[<>\[(\u2200-\u2bff]")
"""A comparator, or the start of a tick box."""
_ELLIPSIS = lazy_pattern(r"\s*(?:\[?\.\.\.\]?|…)\s*")

_MEANING_CHANGED = 0.5
"""The score of a quote that has another number or negation than the text."""

_MEANING_IN_DOUBT = 0.88
"""The most that a quote scores if it drops or adds something, which may be a negation in any language."""

_MIN_LIKENESS = 0.6
"""A passage that is less like the quote than this is no match at all."""

_MAX_QUOTE_CHARACTERS, _MAX_PLACES = 2000, 200
"""These bound the time that one quote can take."""

_MAX_SKIPPED_CHARACTERS = 60
"""How much of the text that an ellipsis skips is searched for a negation."""


class QuoteMatch(NamedTuple):
    score: float
    spans: list[Span]


def match_quote(index: TextIndex, quote: str) -> QuoteMatch | None:
    """Score a quote against the text. Return None if it has no letter or digit to search for."""
    letters = alnum_lower(quote[:_MAX_QUOTE_CHARACTERS])
    if not letters:
        return None
    if places := list(islice(index.exact(letters), _MAX_PLACES)):
        return _match_exactly(index, quote, places)
    if "..." in quote or "…" in quote:
        pieces = list(filter(alnum_lower, _ELLIPSIS.split(quote[:_MAX_QUOTE_CHARACTERS])))
        if len(pieces) > 1:
            return _match_pieces(index, pieces)
    return _match_nearly(index, quote, letters)


def _match_exactly(index: TextIndex, quote: str, places: list[Span]) -> QuoteMatch:
    """The letters and digits are the same at these places, but punctuation or a neighbour may matter."""
    plain_quote = ascii_digits(quote)
    has_words = _LETTER.search(quote)
    faithful = []
    for place in places:
        printed = index.ascii_text[place[0] : place[1]]
        numbers_agree = printed in plain_quote or same_numbers(printed, plain_quote)
        if numbers_agree and (not has_words or same_negations(index, quote, place)):
            faithful.append(place)
    if _MAY_HAVE_MARKS.search(plain_quote):
        faithful = [place for place in faithful if _same_marks(index, plain_quote, place)]
    return QuoteMatch(1.0, faithful) if faithful else QuoteMatch(_MEANING_CHANGED, places)


def _same_marks(index: TextIndex, quote: str, place: Span) -> bool:
    return same_ticks(index.ascii_text, place, quote) and same_comparators(index.ascii_text, place, quote)


def _match_pieces(index: TextIndex, pieces: list[str]) -> QuoteMatch:
    """A quote with ellipses is as good as its worst piece, unless what it skips is a negation."""
    matches = list(filter(None, (match_quote(index, piece) for piece in pieces)))
    score = min(match.score for match in matches)
    first_places = [match.spans[0] for match in matches if match.spans]
    for (_, gap_start), (gap_end, _) in pairwise(first_places):
        if has_negation(index.text[gap_start:gap_end][:_MAX_SKIPPED_CHARACTERS]):
            score = min(score, _MEANING_CHANGED)
    return QuoteMatch(score, sorted(span for match in matches for span in match.spans))


def _match_nearly(index: TextIndex, quote: str, letters: str) -> QuoteMatch:
    nearest = index.nearest(letters, _MIN_LIKENESS)
    if not nearest:
        return QuoteMatch(0.0, [])
    likeness, span, printed_letters = nearest
    changes = _changes(letters, printed_letters)
    # OCR turns a digit into a letter, but a digit changed, added or lost makes another number.
    if any(map(str.isdigit, changes)) or not same_negations(index, quote, span):
        return QuoteMatch(likeness * _MEANING_CHANGED, [span])
    if not same_ticks(index.ascii_text, span, quote):
        return QuoteMatch(likeness * _MEANING_CHANGED, [span])
    # A word left out may be a negation in a language that is not listed.
    if not set(changes).isdisjoint(words_of(index.text[span[0] : span[1]])):
        return QuoteMatch(likeness * _MEANING_IN_DOUBT, [span])
    # So may a few letters, as in Turkish or Persian, unless OCR explains them.
    if len(ocr_shape(letters)) != len(ocr_shape(printed_letters)):
        return QuoteMatch(min(likeness, _MEANING_IN_DOUBT), [span])
    return QuoteMatch(likeness, [span])


def _changes(quoted: str, printed: str) -> list[str]:
    """For each place where two texts differ, return the characters that either has there."""
    return [
        quoted[edit.src_start : edit.src_end] + printed[edit.dest_start : edit.dest_end]
        for edit in Levenshtein.opcodes(quoted, printed)
        if edit.tag != "equal"
    ]
