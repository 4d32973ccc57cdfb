"""What each field costs: the reviews that it causes, and the errors that were found in it."""

from dataclasses import dataclass

import numpy as np

from llmconf._monitoring import window as windows
from llmconf._monitoring.checks import Accuracy
from llmconf._monitoring.fair_sample import fair_accuracy
from llmconf.calibration._arrays import Mask, positions_by_name
from llmconf.store._field_table import FieldTable


@dataclass(frozen=True)
class FieldCounts:
    """The counts of one field's values in the newest documents."""

    field: str
    values: int
    reviews: int
    """Those that went to review since automation began. Audits are left out: the field did not cause them."""
    routed: int
    """All its values since automation began."""
    checked: int
    wrong: int
    """The checked values that were wrong."""
    accepted_checked: int
    accepted_wrong: int
    """The wrong values that reached the cutoff, as audits, gold labels and feedback found them."""
    accuracy: Accuracy | None
    """It is None where the checked values are too few, or are no fair sample."""


@dataclass(frozen=True)
class FieldRanking:
    documents: int
    routed_documents: int
    """How many of them came since automation began. It is all of them if none was ever automated."""
    rows: list[FieldCounts]

    @property
    def reviews(self) -> int:
        return sum(row.reviews for row in self.rows)

    @property
    def wrong(self) -> int:
        return sum(row.wrong for row in self.rows)


def rank_fields(recent: FieldTable) -> FieldRanking:
    """Rank the fields by their share of the reviews plus their share of the errors."""
    began = recent.extraction[recent.accepted][:1]
    routed = recent.extraction >= (began[0] if len(began) else 0)
    rows = [
        _count(name, windows.subset(recent, positions), routed[positions])
        for name, positions in positions_by_name(recent.field).items()
    ]
    ranking = FieldRanking(len(np.unique(recent.document)), len(np.unique(recent.document[routed])), rows)
    reviews, wrong = max(ranking.reviews, 1), max(ranking.wrong, 1)
    rows.sort(key=lambda row: row.reviews / reviews + row.wrong / wrong, reverse=True)
    return ranking


def _count(name: str, entries: FieldTable, routed: Mask) -> FieldCounts:
    checked, wrong = ~np.isnan(entries.correct), entries.correct == 0
    return FieldCounts(
        field=name,
        values=len(entries),
        reviews=int(np.sum(routed & ~entries.accepted)),
        routed=int(routed.sum()),
        checked=int(checked.sum()),
        wrong=int(wrong.sum()),
        accepted_checked=int(np.sum(checked & entries.accepted)),
        accepted_wrong=int(np.sum(wrong & entries.accepted)),
        accuracy=fair_accuracy(entries),
    )
