"""How well the value itself is found in the text, and what else the text offers."""

import math
from collections.abc import Iterator
from datetime import date
from operator import ne

from llmconf._signals.context import NAN, Features, SignalContext
from llmconf._signals.grounding.search import TextMatch
from llmconf._text.dates import Day
from llmconf._text.index import TextIndex

NAMES = (
    "grounding",
    "present",
    "absent",
    "edits",
    "misread",
    "mentions",
    "rival_present",
    "document_absent",
    "date_ambiguous",
    "date_month_first",
    "other_dates",
    "dates_one_off",
)

_UNMEASURED = (NAN,) * len(NAMES)


def measure(context: SignalContext) -> list[Features]:
    page, findings = context.page, context.findings
    if page is None:
        return [_UNMEASURED] * len(findings)
    leading = [found for slot in context.vote.slots if (found := findings[slot.candidates[0].index])]
    absent = sum(found.score < 1 for found in leading) / (len(leading) + 1)
    rows: list[Features] = []
    for candidate, found in zip(context.candidates, findings, strict=True):
        rivals = (findings[other.index] for other in candidate.slot.candidates if other is not candidate)
        rival = any(other and other.score == 1 for other in rivals)
        if found is None:
            dates = _dates(page, None, None) if candidate.slot.node.kind == "date" else (0.0,) * 4
            rows.append((NAN, NAN, NAN, NAN, NAN, NAN, rival, absent, *dates))
            continue
        present, key = found.score == 1, candidate.key
        rows.append(
            (
                found.score,
                present,
                found.score < 0.5,
                math.log1p(min(found.edits, 9)),
                found.misread,
                math.log(min(len(found.spans), 6)) if present else 0.0,
                rival,
                absent,
                *(_dates(page, key, found) if type(key) is date else (0.0,) * 4),
            )
        )
    return rows


def _dates(page: TextIndex, day: date | None, found: TextMatch | None) -> Features:
    usual = page.usual_days
    if day is None or found is None:
        return 0.0, 0.0, math.log1p(min(len(usual), 8)), 0.0
    own = (day.year, day.month, day.day)
    mentions = page.dates.get(own, [])[:50]
    same = usual & {mention.readings[0] for mention in mentions}
    return (
        bool(mentions) and all(len({reading[1:] for reading in m.readings}) > 1 for m in mentions),
        bool(mentions) and all(mention.readings[0] != own for mention in mentions),
        math.log1p(min(len(usual) - len(same), 8)),
        any(other in usual and other not in same for other in _one_off(own, page)),
    )


def _one_off(own: Day, page: TextIndex) -> Iterator[Day]:
    """The dates that differ in one part. Of the page's own, where those are fewer."""
    year, month, day = own
    if len(page.usual_days) < 50:
        yield from (other for other in page.usual_days if sum(map(ne, own, other)) == 1)
        return
    yield from ((year, month, other) for other in range(1, 32) if other != day)
    yield from ((year, other, day) for other in range(1, 13) if other != month)
    yield from ((other, month, day) for other in range(year - 30, year + 31) if other != year)
