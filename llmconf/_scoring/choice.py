"""Which candidate is returned for each path. Scoring and held-out evaluation both decide it here."""

from collections.abc import Sequence

from llmconf._scoring.dependence import DisputedPaths, keep_one_order, keep_together
from llmconf._signals.feature_table import FeatureTable


def winning_rows(table: FeatureTable, probabilities: Sequence[float], *, by_votes: bool) -> list[int]:
    """Return one row of the feature table for each path.

    The most probable candidate wins. With `by_votes`, the one with most votes does, and probability only
    breaks a tie: that is for the prior, which has seen no labels of this class and may not overrule the
    vote. Values that depend on each other are taken from one sample. A fallback sample's values always win,
    and a value that no sample gave never displaces another.
    """

    def rank(rows: list[int]) -> tuple[int, float]:
        probability = sum([probabilities[row] for row in rows])
        return sum([table.votes[row] for row in rows]) if by_votes else 0, probability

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
        keep_together(table, disputed, winners, rank)
        keep_one_order(table, disputed, winners, rank)
    return winners
