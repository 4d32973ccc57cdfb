"""How far the samples agree."""

import math

from rapidfuzz.distance import Levenshtein

from llmconf._signals.context import NAN, Features, SignalContext
from llmconf._voting.tally import Candidate

NAMES = (
    "agreement",
    "support",
    "dissent",
    "margin",
    "unanimous",
    "rival_values",
    "rival_likeness",
    "rival_longer",
    "rival_shorter",
    "null_rival",
    "row_dissent",
    "rows_left_out",
    "document_dissent",
    "failed_samples",
    "samples",
)


def measure(context: SignalContext) -> list[Features]:
    n = len(context.replies)
    slots = context.vote.slots
    dissents = sum(1 - len(slot.candidates[0].votes) / n for slot in slots)
    failed, samples = 1 - n / context.drawn, math.log(min(n, 8))
    rows = []
    for candidate in context.candidates:
        slot, votes = candidate.slot, len(candidate.votes)
        rivals = [other for other in slot.candidates if other is not candidate]
        strongest = max((len(other.votes) for other in rivals), default=0)
        others = (dissents - 1 + len(slot.candidates[0].votes) / n) / max(1, len(slots) - 1)
        rows.append(
            (
                votes / n if n > 1 else NAN,
                math.log(min(votes, 8) or 0.5),
                (n - votes) / n,
                (votes - strongest) / n if rivals else 0.0,
                samples if votes == n else 0.0,
                len(rivals) / n,
                *(_against(candidate, rivals, n) if rivals else (0.0, 0.0, 0.0, 0.0)),
                1 - slot.row.support / n if slot.row else 0.0,
                min(2.0, sum(map(len, slot.left_out)) / n),
                others,
                failed,
                samples,
            )
        )
    return rows


def _against(candidate: Candidate, rivals: list[Candidate], n: int) -> Features:
    """Dissent over one letter differs from dissent over the whole value, or over where it ends."""
    likeness = longer = shorter = null = 0.0
    key = candidate.key
    for rival in rivals:
        share = len(rival.votes) / n
        if rival.key is None:
            null += share
        elif isinstance(key, str) and isinstance(rival.key, str):
            likeness += share * Levenshtein.normalized_similarity(key[:500], rival.key[:500]) ** 4
            longer += share * (key in rival.key)
            shorter += share * (rival.key in key)
    return likeness, longer, shorter, null
