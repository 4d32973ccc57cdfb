"""Whether the model's quote is in the text, and says what the value says."""

import re
from bisect import bisect_left
from itertools import islice, pairwise
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from llmconf._signals.context import NAN, Features, SignalContext, evidence_for
from llmconf._signals.grounding.search import TextMatch, same_numbers, shape
from llmconf._text.index import Span, TextIndex, alnum_lower, ascii_digits, words_of

NAMES = ("citation", "quote_match")

_NEGATIONS = (
    "not no non never nor neither without cannot none except "
    "nicht kein keine keinen keiner keinem keines nie niemals ohne ne pas jamais sans aucun aucune "
    "nunca sin ni ningún ninguna não nao sem nem senza mai niet geen nooit zonder inte ej ikke utan uden "
    "ei bez nu fără değil tidak bukan tanpa không hindi не нет ни без ні δεν μη όχι לא אין "
    "لا لم لن ليس غير नहीं न 안 못"
)
_NEGATION = re.compile(
    rf"(?<![\w'’])(?!no(?:[.:]|\s*#|\s+\S*\d))(?:{'|'.join(_NEGATIONS.split())})(?!\w)|n['’]t\b|\bn['’]"
    r"|[不未非無无没沒勿否禁]|ない|ません|않|없|ไม่"
)
_PREFIXES = ("un", "in", "im", "ir", "il", "non", "dis", "ne", "nie", "on", "o", "u", "не", "без")
"""That turn a word into its opposite."""
_WORD_BEFORE = re.compile(r"(?:\b[^\W\d]{1,8}[ '’-])?\w{0,3}\Z")
_WORD_AFTER = re.compile(r"[a-z'’ぁ-ん]{0,4}(?: (?:not|nicht|pas|niet|inte|ikke|değil)\b)?")
_WORDY = re.compile(r"[^\W\d]")
_ELLIPSIS = re.compile(r"\s*(?:\[?\.\.\.\]?|…)\s*")
_CHANGED = 0.5
"""The match of a quote that is close in letters but not in meaning."""
_LONGEST = 2000
_SKIPPED = 0.88


class QuoteMatch(NamedTuple):
    score: float
    spans: list[Span]


def measure(context: SignalContext) -> list[Features]:
    page, quotes = context.page, [reply.sample.quotes for reply in context.replies]
    if page is None or not any(quotes):
        return [(NAN, NAN)] * len(context.candidates)
    matches: dict[str, QuoteMatch | None] = {}
    rows: list[Features] = []
    for candidate, finding in zip(context.candidates, context.findings, strict=True):
        cited: dict[str, int] = {}
        for i, path, _ in () if candidate.key is None or candidate.slot.node.item else candidate.votes:
            if isinstance(quote := evidence_for(quotes[i], path), str):
                cited[quote] = cited.get(quote, 0) + 1
        backed = matched = total = 0.0
        for quote, count in cited.items():
            if quote not in matches:
                matches[quote] = match_quote(page, quote) if alnum_lower(quote[:_LONGEST]) else None
            if match := matches[quote]:
                backed += count * match.score * _support(match, finding)
                matched += count * match.score
                total += count
        rows.append((backed / total, matched / total) if total else (NAN, NAN))
    return rows


def _support(match: QuoteMatch, finding: TextMatch | None) -> float:
    if finding is None:
        return 1.0
    for start, end in match.spans:
        at = bisect_left(finding.spans, (start, 0))
        for a, b in finding.spans[max(0, at - 1) : at + 1]:
            if 2 * (min(b, end) - max(a, start)) >= min(b - a, end - start):
                return finding.score
    return 0.3 * finding.score


def match_quote(page: TextIndex, quote: str) -> QuoteMatch:
    needle = alnum_lower(quote[:_LONGEST])
    pieces = (
        list(filter(alnum_lower, _ELLIPSIS.split(quote[:_LONGEST]))) if "..." in quote or "…" in quote else []
    )
    if len(pieces) > 1 and needle not in page.squeezed:
        parts = [match_quote(page, piece) for piece in pieces]
        spans = sorted(span for part in parts for span in part.spans)
        # What was skipped may be the "not".
        ends = [part.spans[0] for part in parts if part.spans]
        skipped = any(_NEGATION.search(page.text[a[1] : b[0]][:60].lower()) for a, b in pairwise(ends))
        return QuoteMatch(min(_CHANGED if skipped else 1.0, *(part.score for part in parts)), spans)
    if spans := list(islice(page.exact(needle), 200)):
        said = ascii_digits(quote)
        kept = [s for s in spans if (there := page.plain[s[0] : s[1]]) in said or same_numbers(there, said)]
        if _WORDY.search(quote):
            kept = [span for span in kept if _same_meaning(page, quote, span)]
        return QuoteMatch(1.0, kept) if kept else QuoteMatch(_CHANGED, spans)
    found = page.nearest(needle, 0.6)
    if not found:
        return QuoteMatch(0.0, [])
    likeness, span, there = found
    # OCR turns a digit into a letter, but a digit changed, added or lost makes another number.
    edits = Levenshtein.opcodes(needle, there)
    changes = [
        needle[e.src_start : e.src_end] + there[e.dest_start : e.dest_end] for e in edits if e.tag != "equal"
    ]
    if any(map(str.isdigit, changes)) or not _same_meaning(page, quote, span):
        return QuoteMatch(likeness * _CHANGED, [span])
    # A word left out may be a negation in a language that is not listed.
    skipped = any(change in words_of(page.text[slice(*span)]) for change in changes)
    if skipped:
        return QuoteMatch(likeness * _SKIPPED, [span])
    # So may a few letters, as in Turkish or Persian, unless OCR explains them.
    return QuoteMatch(
        likeness if len(shape(needle)) == len(shape(there)) else min(likeness, _SKIPPED), [span]
    )


def _same_meaning(page: TextIndex, quote: str, span: Span) -> bool:
    """No negation is dropped or added, inside the quote or at its edges."""
    start, end = span
    said = ascii_digits(quote).lower()
    if said.lstrip()[:1].isalpha() and (before := _WORD_BEFORE.search(page.plain, max(0, start - 14), start)):
        start = before.start()
    if after := _WORD_AFTER.match(page.plain, end):
        end = after.end()
    printed = page.plain[start:end].lower()
    if printed == said:
        return True
    ours, theirs = set(words_of(said)), set(words_of(printed))
    for longer, shorter in ((ours - theirs, theirs - ours), (theirs - ours, ours - theirs)):
        if any(prefix + word in longer for word in shorter for prefix in _PREFIXES):
            return False
    return len(_NEGATION.findall(said)) == len(_NEGATION.findall(printed))
