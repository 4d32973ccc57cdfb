"""Where the words of a text begin and end."""

from llmconf._text.patterns import lazy_pattern

# Thai, Lao, Tibetan, Burmese, Khmer, Chinese, Japanese and Korean: a word may touch the next one.
_UNSPACED = r"\u0e00-\u11ff\u1780-\u17ff\u2e80-\ud7af\uf900-\ufaff\uff66-\uffdc\U00020000-\U0003ffff"
# Combining accents and the vowel signs of Indian scripts are parts of their words.
_LETTER = lazy_pattern(rf"[^\W\d_{_UNSPACED}]|[\u0300-\u036f\u0900-\u0963\u0971-\u0dff](?<!\d)")

LONGEST_WORD = 15
"""A longer run of letters is taken for a compound, or for words that OCR ran together."""


def word_around(text: str, offset: int) -> tuple[int, int] | None:
    """Return the span of the word that a cut just before `offset` would split, if there is one."""
    if not _splits_a_word(text, offset):
        return None
    start, end = offset - 1, offset + 1
    while end - start <= LONGEST_WORD and _splits_a_word(text, start):
        start -= 1
    while end - start <= LONGEST_WORD and _splits_a_word(text, end):
        end += 1
    return (start, end) if end - start <= LONGEST_WORD else None


def _splits_a_word(text: str, offset: int) -> bool:
    if offset == 0 or not (_LETTER.match(text, offset) and _LETTER.match(text, offset - 1)):
        return False
    # A capital after a small letter starts a word whose space was lost.
    return not (text[offset].isupper() and text[offset - 1].islower())
