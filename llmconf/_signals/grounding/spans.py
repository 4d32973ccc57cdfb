"""Which of a value's places in the text is its own. A repeated amount belongs to its row."""

from bisect import bisect_left

from llmconf._signals.context import SignalContext, evidence_for
from llmconf._text.index import Span, TextIndex, alnum_lower, words_of
from llmconf._voting.tally import Candidate, FieldVotes


def place(context: SignalContext) -> list[Span | None]:
    page = context.page
    placed: list[Span | None] = [None] * len(context.candidates)
    if page is None:
        return placed
    taken: set[Span] = set()
    for slot in context.vote.slots:
        if slot.rows and (anchors := _anchor_rows(context, slot)):
            placed[slot.candidates[0].index] = (min(anchors)[0], max(anchors)[1])
            taken |= anchors
    for candidate, finding in zip(context.candidates, context.findings, strict=True):
        if not finding or not finding.spans:
            continue
        spans, row = finding.spans, candidate.slot.row
        if len(spans) == 1:
            span = spans[0]
        elif row and row.anchor:
            span = _beside(page, spans, row.anchor, taken)
        else:
            span = _quoted(context, page, candidate, spans) or _labelled(page, candidate, spans)
        placed[candidate.index] = span
        if row and candidate is candidate.slot.candidates[0]:
            taken.add(span)
    return placed


def _anchor_rows(context: SignalContext, slot: FieldVotes) -> set[Span]:
    """Pin each row by its rarest value. Rows that repeat take its places in turn."""
    position = slot.row.anchor[0] if slot.row and slot.row.anchor else 0
    used: set[Span] = set()
    starts, ends = set(), set()
    for row in slot.rows:
        findings = [f for cell in row.slots if (f := context.findings[cell.candidates[0].index]) and f.spans]
        if not findings:
            continue
        spans = min(
            findings, key=lambda f: (f.score < 0.7, len(f.spans), f.spans[0][0] - f.spans[0][1])
        ).spans
        first = bisect_left(spans, (position, 0))
        nearby = spans[first : first + 8] + spans[:8]
        # The "Tea" in another row's "Tea cake" is taken too.
        row.anchor = next(((a, b) for a, b in nearby if a not in starts and b not in ends), nearby[0])
        used.add(row.anchor)
        starts.add(row.anchor[0])
        ends.add(row.anchor[1])
        position = row.anchor[1]
    return used


def _beside(page: TextIndex, spans: list[Span], anchor: Span, taken: set[Span]) -> Span:
    at = bisect_left(spans, anchor)
    if at < len(spans) and spans[at] == anchor:
        return anchor
    line = page.line_of(anchor[0])

    def distance(span: Span) -> tuple[float, int]:
        lines = page.line_of(span[0]) - line
        inside = anchor[0] <= span[0] < anchor[1]
        # A row wraps downwards more often than up.
        return abs(lines) + 0.5 * (lines < 0) + 2 * (span in taken) + 0.2 * inside, abs(span[0] - anchor[0])

    return min(spans[max(0, at - 3) : at + 4], key=distance)


def _quoted(context: SignalContext, page: TextIndex, candidate: Candidate, spans: list[Span]) -> Span | None:
    for reply, path, _ in candidate.votes:
        quote = evidence_for(context.replies[reply].sample.quotes, path)
        if isinstance(quote, str) and (needle := alnum_lower(quote)):
            places = page.exact(needle)
            if (found := next(places, None)) and not next(places, None):
                at = bisect_left(spans, (found[0] - 2, 0))
                if at < len(spans) and spans[at][0] < found[1]:
                    return spans[at]
    return None


def _labelled(page: TextIndex, candidate: Candidate, spans: list[Span]) -> Span:
    """The first place whose line names the field, else the first of all."""
    names = set(_name_words(candidate.slot.node.name))
    return next((s for s in spans[:50] if not names.isdisjoint(words_before(page, s[0]))), spans[0])


def _name_words(name: str) -> list[str]:
    return words_of("".join(f" {c}" if c.isupper() else c for c in name) if not name.isupper() else name)


def words_before(page: TextIndex, start: int) -> list[str]:
    """The words that lead up to a place: on its line, or on the line above if it has none."""
    line = page.line_of(start)
    found = words_of(page.text[max(page.line_starts[line], start - 60) : start])
    if not found and line:
        found = words_of(page.text[max(page.line_starts[line - 1], start - 60) : start])
    return found[-5:]
