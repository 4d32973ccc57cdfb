"""Notice a negation that a quote drops or adds."""

from llmconf._text.index import Span, TextIndex
from llmconf._text.normalize import ascii_digits, words_of
from llmconf._text.patterns import lazy_pattern

_NEGATIONS = (
    "not no non never nor neither without cannot none except "
    "nicht kein keine keinen keiner keinem keines nie niemals ohne ne pas jamais sans aucun aucune "
    "nunca sin ni ningún ninguna não nao sem nem senza mai niet geen nooit zonder inte ej ikke utan uden "
    "ei bez nu fără değil tidak bukan tanpa không hindi не нет ни без ні δεν μη όχι לא אין "
    "لا لم لن ليس غير नहीं न 안 못"
)
# "No." and "no 12" introduce a number, and negate nothing.
_NEGATION = lazy_pattern(
    rf"(?<![\w'’])(?!no(?:[.:]|\s*#|\s+\S*\d))(?:{'|'.join(_NEGATIONS.split())})(?!\w)|n['’]t\b|\bn['’]"
    r"|[不未非無无没沒勿否禁]|ない|ません|않|없|ไม่"
)
_NEGATING_PREFIXES = ("un", "in", "im", "ir", "il", "non", "dis", "ne", "nie", "on", "o", "u", "не", "без")
# What may negate a passage from just outside it, such as "non-" before it or "nicht" after it.
_WORD_BEFORE = lazy_pattern(r"(?:\b[^\W\d]{1,8}[ '’-])?\w{0,3}\Z")
_WORD_AFTER = lazy_pattern(r"[a-z'’ぁ-ん]{0,4}(?: (?:not|nicht|pas|niet|inte|ikke|değil)\b)?")

_WORD_BEFORE_REACH = 14
"""How many characters before a passage are searched for `_WORD_BEFORE`."""


def has_negation(text: str) -> bool:
    return bool(_NEGATION.search(text.lower()))


def same_negations(index: TextIndex, quote: str, span: Span) -> bool:
    """Check that the quote neither drops nor adds a negation, inside the passage or at its edges."""
    quoted = ascii_digits(quote).lower()
    printed = _with_neighbours(index.ascii_text, span, starts_with_word=quoted.lstrip()[:1].isalpha()).lower()
    if printed == quoted:
        return True
    quoted_words, printed_words = set(words_of(quoted)), set(words_of(printed))
    only_quoted, only_printed = quoted_words - printed_words, printed_words - quoted_words
    if _has_opposite(only_quoted, only_printed) or _has_opposite(only_printed, only_quoted):
        return False
    return len(_NEGATION.findall(quoted)) == len(_NEGATION.findall(printed))


def _with_neighbours(text: str, span: Span, starts_with_word: bool) -> str:
    start, end = span
    if starts_with_word and (before := _WORD_BEFORE.search(text, max(0, start - _WORD_BEFORE_REACH), start)):
        start = before.start()
    if after := _WORD_AFTER.match(text, end):
        end = after.end()
    return text[start:end]


def _has_opposite(words: set[str], others: set[str]) -> bool:
    """Check whether one of the others is one of the words with a negating prefix."""
    return any(prefix + word in others for word in words for prefix in _NEGATING_PREFIXES)
