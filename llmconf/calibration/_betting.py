"""Limits on an error rate that stay valid however often they are tested, and a test for a rise in the rate.

The method is called testing by betting. The stake starts at 1. Each document multiplies it by a factor that
is above 1 if the document has fewer errors than the limit allows, and below 1 if it has more. If the limit is
in fact broken, the stake does not grow on average, so the chance that it ever reaches 20 is at most 5%
(Ville's inequality). A limit is therefore shown once the stake reaches 1 / risk.

The stake is split among bets of several sizes. Any split that is chosen without the labels is valid.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from llmconf.calibration._arrays import TINY, Floats, Mask
from llmconf.calibration._scores import Scores

_BETS = np.array([0.98, 0.7, 0.4, 0.15])
"""The sizes of the bets: the share of its stake that each bet loses on a wholly wrong document."""

_SHARES_OF_SMALLER_BETS = np.array([0.5, 0.3, 0.2])
"""How the smaller bets divide the stake that the largest one does not get."""

_DOCUMENTS_TO_DOUBLE = 2000
"""The wrong document that the bets allow for doubles in size once this many whole ones have been accepted.

Smaller bets grow more slowly, which matters at first. But they win on more of the large documents.
"""

_LOWEST_BOUND, _BISECTIONS = 1e-6, 14

_ALARM_BETS = np.array([0.02, 0.08, 0.3])
"""The shares of the stake that are bet on errors. Small bets find a slight rise, large ones a steep one."""

ALARM_ODDS = 1000
"""With errors just at the limit, each bet raises a false alarm at most once in this many documents."""

_CUTOFFS_PER_BATCH = 8


@dataclass(frozen=True)
class DocumentSums:
    """The weight that each document has at each cutoff. Every array has the shape (documents, cutoffs)."""

    wrong: Floats
    """The weight that is accepted and wrong."""
    accepted: Floats
    total: Floats
    """What the error rate is a share of: the accepted weight, or all of the document's."""
    size: Floats
    """The weight that would be accepted if all of the document were confident.

    The bets allow for this much to be wrong, since the wrong documents may be the most confident ones.
    """

    @classmethod
    def of_counts(cls, wrong: Floats, accepted: Floats) -> "DocumentSums":
        """Make the sums of a single cutoff from arrays of the shape (documents,)."""
        return cls(wrong[:, None], accepted[:, None], accepted[:, None], accepted[:, None])

    def at(self, cutoffs: list[int] | slice) -> "DocumentSums":
        """Keep the cutoffs at these positions."""
        arrays = (self.wrong, self.accepted, self.total, self.size)
        return DocumentSums(*(array[:, cutoffs] for array in arrays))

    @cached_property
    def typical_size(self) -> Floats:
        """The size of the document that a typical accepted field sits in."""
        accepted = np.maximum(self.accepted.sum(axis=0), TINY)
        return np.asarray((self.accepted * self.size).sum(axis=0) / accepted)

    @cached_property
    def _worst_document(self) -> Floats:
        """The most errors that one document is taken to have, which limits the size of a bet."""
        size = self.typical_size + self.accepted.sum(axis=0) / _DOCUMENTS_TO_DOUBLE
        size = np.minimum(size, self.size.max(axis=0, initial=0))
        return np.asarray(np.maximum(size, self.wrong.max(axis=0, initial=TINY)))

    @cached_property
    def _credited(self) -> Floats:
        # With less than the wrong weight, a bet could lose more than its stake.
        return np.maximum(self._credited_to(_BETS), self.wrong)

    def _credited_to(self, bets: Floats) -> Floats:
        """The part of each document's total that each bet wins on, in the shape (bets, documents, cutoffs).

        A bet cannot lose more than its stake. On a very large document it therefore risks only a part of the
        weight, and it must not win on more than that part, or it would gain although the limit is broken.
        """
        most_at_risk = self._worst_document / bets[:, None, None]
        return np.asarray(self.total * np.minimum(1, most_at_risk / np.maximum(self.size, TINY)))

    @property
    def credited_total(self) -> Floats:
        """The weight at each cutoff that the largest bet wins on. It is less where sizes are uneven."""
        return np.asarray(self._credited_to(_BETS[:1])[0].sum(axis=0))

    def sizes(self) -> "DocumentSizes":
        """Sum up the documents' sizes, for an estimate of what more such documents would show."""
        credited_share = np.maximum(self.credited_total, TINY) / np.maximum(self.total.sum(axis=0), TINY)
        return DocumentSizes(self.typical_size, self.size.max(axis=0, initial=0), credited_share)

    @cached_property
    def _first_stakes(self) -> Floats:
        return np.log(_shares_of_stake(self.typical_size))

    def last_shown(self, limit: float, risk: float, start: int, eligible: Mask) -> int | None:
        """Test the eligible cutoffs from `start` on, and return the one before the first that fails."""
        position = start
        while position < len(eligible):
            batch = slice(position, position + _CUTOFFS_PER_BATCH)
            passes = eligible[batch] & self.at(batch).shows(limit, risk)
            position += int(passes.cumprod().sum())
            if not passes.all():
                break
        return position - 1 if position > start else None

    def shows(self, limit: float | Floats, risk: float) -> Mask:
        """Say for each cutoff whether the error rate is shown to be below the limit."""
        gain = (limit * self._credited - self.wrong) / ((1 - limit) * self._worst_document)
        growth = np.log1p(_BETS[:, None, None] * gain).sum(axis=1)
        stake = np.logaddexp.reduce(self._first_stakes + growth, axis=0)
        return np.asarray((stake >= -math.log(risk)) & (self.typical_size > 0))

    def upper_bound(self, risk: float) -> Floats:
        """Return for each cutoff the lowest limit that is shown, or 1 if there is none."""
        low = np.full(self.wrong.shape[1], _LOWEST_BOUND)
        high = np.ones(self.wrong.shape[1])
        for _ in range(_BISECTIONS):
            middle = np.sqrt(low * high)
            shown = self.shows(middle, risk)
            low, high = np.where(shown, low, middle), np.where(shown, middle, high)
        return high


class DocumentSizes(NamedTuple):
    """The sizes of documents, with an entry for each cutoff."""

    typical: Floats
    largest: Floats
    credited_share: Floats

    def effective(self, accepted: Floats) -> Floats:
        """Estimate the size at which equal documents would show as much, once this much is accepted."""
        allowed_for = self.typical + accepted / _DOCUMENTS_TO_DOUBLE
        return np.asarray(np.minimum(self.largest, allowed_for / self.credited_share))


def _shares_of_stake(typical_size: Floats) -> Floats:
    """Return each bet's share of the stake, in the shape (bets, cutoffs).

    Where documents have several fields, one error costs a bet little, and the largest bet grows
    fastest. Where a document is one label, one error takes nearly all of that bet's stake.
    """
    largest = 0.95 - 0.65 / np.maximum(typical_size, 1) ** 4
    return np.stack([largest, *(share * (1 - largest) for share in _SHARES_OF_SMALLER_BETS)])


def sum_by_document(scores: Scores, cutoffs: Floats, *, of_all: bool = False) -> DocumentSums:
    """Sum each document's entries at or above each cutoff. The cutoffs come highest first.

    With `of_all`, the error rate is a share of all entries, and not only of the accepted ones.
    """
    numbers, document = np.unique(scores.document, return_inverse=True)
    # The last column takes the entries that no cutoff accepts.
    columns = len(cutoffs) + 1
    cell = document * columns + np.searchsorted(-cutoffs, -scores.confidence)

    def running(weight: Floats) -> Floats:
        cells = np.bincount(cell, weight, len(numbers) * columns).astype(np.float64)
        return cells.reshape(-1, columns).cumsum(axis=1)

    weight, wrong = running(scores.weight), running(scores.weight * (1 - scores.correct))
    accepted = weight[:, :-1]
    total = np.broadcast_to(weight[:, -1:], accepted.shape) if of_all else accepted
    size = np.bincount(document, scores.weight * scores.may_be_accepted, len(numbers))
    return DocumentSums(wrong[:, :-1], accepted, total, np.broadcast_to(size[:, None], accepted.shape))


def expected_bound(wrong: Floats, total: Floats | float, typical_size: Floats, risk: float) -> Floats:
    """Estimate what `upper_bound` gives for these totals by cutoff, if the errors come one at a time."""
    size = np.maximum(typical_size, TINY)
    one_error = np.minimum(size, 1)
    needed = [
        (-np.log1p(-bet * one_error / size) * wrong / one_error - np.log(risk * share)) * size / bet
        for bet, share in zip(_BETS, _shares_of_stake(size), strict=True)
    ]
    bound = np.min(needed, axis=0) / np.maximum(total, TINY)
    return np.where(typical_size > 0, np.minimum(bound, 1), 1)


class Rise(NamedTuple):
    """A run of documents, up to the newest, that has significantly more errors than a limit allows."""

    start: int
    """The position of its first document."""
    wrong: float
    accepted: float


def find_rise(wrong: Floats, accepted: Floats, limit: float, odds: float = ALARM_ODDS) -> Rise | None:
    """Test the newest documents by betting on errors from every starting point: a CUSUM test.

    The arrays have an entry for each document, oldest first.
    """
    if not wrong.any() or limit >= 1:
        return None
    typical_size = float(accepted @ accepted / accepted.sum())
    excess = (wrong - limit * accepted) / (limit * np.maximum(accepted, typical_size))
    growth = np.log1p(_ALARM_BETS[:, None] * excess)
    from_each_start = growth[:, ::-1].cumsum(axis=1)[:, ::-1].max(axis=0)
    # Of equally good starts, the last one leaves out the documents that say nothing.
    start = len(wrong) - 1 - int(np.argmax(from_each_start[::-1]))
    if from_each_start[start] < math.log(odds):
        return None
    return Rise(start, float(wrong[start:].sum()), float(accepted[start:].sum()))


def end_of_rise(wrong: Floats, accepted: Floats, risk: float) -> int:
    """Return the position from which documents are significantly better than those before, or else 0."""
    if not wrong.any():
        return 0
    end = int(np.argmax(np.cumsum(wrong - accepted * wrong.sum() / accepted.sum()))) + 1
    bound_since = float(DocumentSums.of_counts(wrong[end:], accepted[end:]).upper_bound(risk)[0])
    return end if find_rise(wrong[:end], accepted[:end], bound_since) else 0
