"""How much a pipeline automates now, and whether that is a sharp fall."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from llmconf._monitoring.automation import (
    FEWEST_DOCUMENTS,
    LARGE_CHANGE,
    RECENT_DOCUMENTS,
    Timeline,
    find_fall,
    is_sharp,
)
from llmconf._monitoring.routing import Routing
from llmconf._monitoring.volume import SECONDS_PER_DAY
from llmconf.store._promise import RoutingChange

FALL_DAYS = 7
"""A fall is reported until this many days have passed and `RECENT_DOCUMENTS` have followed it."""


class Fall(NamedTuple):
    position: int
    """The position in the timeline of the first extraction after the fall, which may not have come yet."""
    before: float
    change: RoutingChange | None = None
    """The change of threshold that it came with."""
    by_test: bool = False
    """Whether only a statistical test of the documents shows it."""


class Level(NamedTuple):
    share: float
    documents: int
    """The newest documents on which the share was measured. With 0, it is what the threshold expects."""
    fall: Fall | None

    @property
    def fell_with_documents(self) -> bool:
        """Whether it fell under one threshold, so that what the threshold expects is out of date."""
        return self.fall is not None and self.fall.by_test


def current_level(timeline: Timeline, start: int, routing: Routing, now: float, risk: float) -> Level:
    """Measure the newest documents that were routed much as the next one will be.

    The pipeline's own extractions begin at `start`. Before them are those of the class's earlier pipelines.
    """
    week_ago = now - FALL_DAYS * SECONDS_PER_DAY
    earliest = max(0, min(timeline.position_at(week_ago), len(timeline) - RECENT_DOCUMENTS))
    falls = _falls_of_routing(timeline, start, routing)
    if not routing.expected_share:
        automated = np.flatnonzero(timeline.expected)
        end = int(automated[-1]) + 1 if len(automated) else 0
        falls = [Fall(end, timeline.before(end).share), *(fall for fall in falls if fall.position >= end)]
        return Level(0.0, 0, _newest_lasting(falls, 0.0, earliest))

    first = max(start, _first_routed_alike(timeline, routing), len(timeline) - RECENT_DOCUMENTS)
    if (position := _fall_in_documents(timeline, falls, earliest, risk)) is not None:
        falls.append(Fall(position, timeline.before(position).share, by_test=True))
        first = max(first, position)
    recent = timeline[first:]
    # Where most documents are audited, the first few may all be.
    if len(recent) < FEWEST_DOCUMENTS or (recent.expected.any() and not recent.share):
        share, documents = routing.expected_share, 0
    else:
        share, documents = recent.share, len(recent)
    return Level(share, documents, _newest_lasting(falls, share, earliest))


def _first_routed_alike(timeline: Timeline, routing: Routing) -> int:
    """Find where the thresholds began to expect about the share that today's expects."""
    if not routing.changes:
        # All that is known is when something was first accepted.
        accepted = np.flatnonzero(timeline.expected)
        return int(accepted[0]) if len(accepted) else len(timeline)
    since = routing.changes[-1].at
    for change in reversed(routing.changes):
        if not change.automated or abs(change.automated - routing.expected_share) >= LARGE_CHANGE:
            break
        since = change.at
    return timeline.position_at(since)


def _falls_of_routing(timeline: Timeline, start: int, routing: Routing) -> list[Fall]:
    """List where automation was lowered by a new pipeline or threshold. These need no statistical test."""
    falls = [Fall(start, timeline.before(start).share)] if start else []
    for earlier, change in pairwise(routing.changes):
        if is_sharp(earlier.automated, change.automated):
            position = timeline.position_at(change.at)
            falls.append(Fall(position, timeline.before(position).share, change))
    return falls


def _fall_in_documents(timeline: Timeline, known: list[Fall], earliest: int, risk: float) -> int | None:
    """Look for a fall after those that are known already. Each document counts once, with its copies."""
    offset = max([earliest - RECENT_DOCUMENTS, 0, *(fall.position for fall in known)])
    distinct = timeline[offset:].without_copies()
    if earliest >= len(timeline):
        return None
    first = int(np.searchsorted(distinct.extraction, timeline.extraction[earliest]))
    position = find_fall(distinct, first, risk)
    if position is None:
        return None
    return int(np.searchsorted(timeline.extraction, distinct.extraction[position]))


def _newest_lasting(falls: list[Fall], share: float, earliest: int) -> Fall | None:
    """Return the newest fall that is recent, and from which automation has not recovered."""
    lasting = [fall for fall in falls if fall.position >= earliest and is_sharp(fall.before, share)]
    return max(reversed(lasting), key=lambda fall: fall.position, default=None)
