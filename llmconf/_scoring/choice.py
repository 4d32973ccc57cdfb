"""Which candidate is returned for each path. Scoring and held-out evaluation both decide it here."""

from collections.abc import Sequence

from llmconf._scoring.dependence import DisputedPaths, keep_one_order, keep_together
from llmconf._signals.feature_table import FeatureTable

_LEAST_FOR_A_MEND = 0.1
"""A value that no sample gave must have more probability than this, however unlikely the others are."""

_FIRST_MODELS_EDGE = 3
"""Another model's value displaces the first model's if it is probably right, or this many times as likely.
Between two unlikely values, the order of the probabilities is mostly noise."""

_CLEAR_SHARE = 2 / 3
"""A value wins clearly if it is probably right, and has this share of the probability at its path."""


def winning_rows(table: FeatureTable, probabilities: Sequence[float], *, by_votes: bool) -> list[int]:
    """Return one row of the feature table for each path.

    The most probable candidate wins. With `by_votes`, the one with most votes does, and a tie goes to the
    first model and only then by probability: that is for the prior, which has seen no labels of this class
    and may not overrule the vote.

    Values that depend on each other are taken from one sample. A fallback sample's values always win.
    A value that no sample gave can win only by its probability, and not with `by_votes`.
    """

    first_source = table.sources[0].samples if len(table.sources) > 1 else 0

    def to_beat(row: int) -> float:
        if table.voters[row] & first_source:
            return max(probabilities[row], min(_FIRST_MODELS_EDGE * probabilities[row], 0.5))
        return probabilities[row]

    def rank(rows: list[int]) -> tuple[float, int, float]:
        probability = sum([probabilities[row] for row in rows])
        if not by_votes:
            return sum(map(to_beat, rows)) if first_source else 0, 0, probability
        first_votes = sum([(table.voters[row] & first_source).bit_count() for row in rows])
        return sum([table.votes[row] for row in rows]), first_votes, probability

    winners: list[int] = []
    disputed: DisputedPaths = {}
    for row, path in enumerate(table.path_numbers):
        if path == len(winners):
            winners.append(row)
        elif table.votes[row] and not table.has_fallback_sample:
            disputed.setdefault(path, [winners[path]]).append(row)
            if rank([row]) > rank([winners[path]]):
                winners[path] = row
    if len(disputed) > 1:
        by_records = len(table.sources) > 1 and not by_votes
        settled = _clear_wins(disputed, winners, probabilities) if by_records else set()
        keep_together(table, disputed, winners, rank, settled)
        keep_one_order(table, disputed, winners, rank)
    return winners if by_votes or not table.mends else _with_mends(table, probabilities, winners)


def _with_mends(table: FeatureTable, probabilities: Sequence[float], winners: list[int]) -> list[int]:
    for row in () if table.has_fallback_sample else table.mends:
        path = table.path_numbers[row]
        if probabilities[row] > max(probabilities[winners[path]], _LEAST_FOR_A_MEND):
            winners[path] = row
    return winners


def _clear_wins(disputed: DisputedPaths, winners: list[int], probabilities: Sequence[float]) -> set[int]:
    """Find the paths that the fit decides clearly. Two models differ in many fields that are unrelated."""
    return {
        path
        for path, rows in disputed.items()
        if probabilities[winners[path]] > max(0.5, _CLEAR_SHARE * sum(probabilities[row] for row in rows))
    }
