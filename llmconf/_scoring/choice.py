"""Which candidate is returned for each path. Scoring and held-out evaluation both decide it here."""

from collections.abc import Sequence

from llmconf._signals.feature_table import FeatureTable


def winning_rows(table: FeatureTable, probabilities: Sequence[float], *, by_votes: bool) -> list[int]:
    """Return one row of the feature table for each path.

    The most probable candidate wins. With `by_votes`, the one with most votes does, and probability only
    breaks a tie: that is for the prior, which has seen no labels of this class and may not overrule the
    vote. A fallback sample's values always win, and a value that no sample gave never displaces another.
    """

    def rank(row: int) -> tuple[int, float]:
        return table.votes[row] if by_votes else 0, probabilities[row]

    winners: list[int] = []
    for row, path in enumerate(table.path_numbers):
        if path == len(winners):
            winners.append(row)
        elif not table.has_fallback_sample and table.votes[row] and rank(row) > rank(winners[path]):
            winners[path] = row
    return winners
