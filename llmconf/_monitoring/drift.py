"""Notice, without labels, that documents no longer look like those a calibrator was fitted on.

Each document is reduced to one number per signal, so that its fields count once however alike they are.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from llmconf.calibration._breakdown import groups
from llmconf.calibration._heldout import Floats
from llmconf.calibration._scores import Ints
from llmconf.result import SIGNALS

FEWEST_DOCUMENTS = 20
SPANS = (50, 250)
"""The newest documents are also tested by themselves, so that a long calm window cannot hide them."""

SMALLEST_SHIFT = 0.1
"""How far from one half the chance must be that a new document outranks an old one.

With thousands of documents any difference is significant, and most are not worth a refit.
"""

MOST_FIELDS = 40

# `history` grows with every review, so it is meant to move.
_WATCHED = [position for position, name in enumerate(SIGNALS) if name != "history"]


@dataclass(frozen=True)
class SignalWindow:
    """The signals of some fields, oldest first."""

    document: Ints
    field: NDArray[np.str_]
    signals: Floats

    def newest(self, documents: int) -> "SignalWindow":
        _, from_end = np.unique(self.document[::-1], return_index=True)
        kept = np.isin(self.document, self.document[::-1][np.sort(from_end)[:documents]])
        return SignalWindow(self.document[kept], self.field[kept], self.signals[kept])

    @property
    def documents(self) -> int:
        return len(np.unique(self.document))


@dataclass(frozen=True)
class Shift:
    signal: str
    field: str | None
    """None for the mean over all fields."""
    availability: bool
    """What moved is how often the signal could be measured, not its value."""
    before: float
    now: float
    documents: int
    p_value: float

    def __str__(self) -> str:
        name = f"{self.signal} of {self.field}" if self.field else self.signal
        subject = f"the share of fields with {name}" if self.availability else name
        return f"{subject} went from {self.before:.2f} to {self.now:.2f}"


def find_shifts(references: Sequence[SignalWindow], window: SignalWindow, risk: float) -> list[Shift]:
    """The signals that differ from every reference, the surest first. All the tests share `risk`."""
    count = window.documents
    sizes = [span for span in SPANS if span < count] + [count]
    names, frequency = np.unique(references[0].field, return_counts=True)
    fields = names[np.argsort(-frequency)[:MOST_FIELDS]].tolist()
    olds = [_summaries(reference, fields) for reference in references]
    found: dict[tuple[str, bool], Shift] = {}
    for size in sizes:
        for field, new in _summaries(window.newest(size), fields).items():
            if not all(field in old for old in olds):
                continue
            # Half of the risk goes to the means over all fields, and half to the single fields.
            share = risk / len(sizes) / (2 * len(_WATCHED)) / (2 * len(fields) if field else 2)
            for column in range(new.shape[1]):
                p_value = max(_p_value(old[field][:, column], new[:, column]) for old in olds)
                if p_value < share:
                    signal, availability = SIGNALS[_WATCHED[column // 2]], bool(column % 2)
                    before, now = (float(np.nanmean(side[:, column])) for side in (olds[0][field], new))
                    shift = Shift(signal, field, availability, before, now, size, p_value)
                    rival = found.get((signal, availability), shift)
                    found[signal, availability] = min(shift, rival, key=lambda s: (bool(s.field), s.p_value))
    return sorted(found.values(), key=lambda shift: shift.p_value)


def _summaries(readings: SignalWindow, fields: list[str]) -> dict[str | None, Floats]:
    """For all fields together and for each: a row per document, with each signal's mean and availability."""
    parts: dict[str | None, Ints] = {None: np.arange(len(readings.field))}
    parts |= {name: positions for name, positions in groups(readings.field) if name in fields}
    found: dict[str | None, Floats] = {}
    for name, positions in parts.items():
        _, index, size = np.unique(readings.document[positions], return_inverse=True, return_counts=True)
        columns = []
        for signal in readings.signals[positions].T[_WATCHED]:
            measured = np.bincount(index, ~np.isnan(signal))
            columns += [np.bincount(index, np.nan_to_num(signal)) / np.where(measured, measured, np.nan)]
            columns += [measured / size]
        # Rounded, because a rank test would make much of 0.9999 against 0.99999.
        found[name] = np.stack(columns, axis=1, dtype=np.float64).round(3)
    return found


def _p_value(old: Floats, new: Floats) -> float:
    """Two-sided Mann-Whitney, or 1 where there is too little to test or the shift is too small to matter."""
    old, new = np.sort(old[~np.isnan(old)]), new[~np.isnan(new)]
    if min(len(old), len(new)) < FEWEST_DOCUMENTS:
        return 1.0
    outranks = np.mean([np.searchsorted(old, new, "left"), np.searchsorted(old, new, "right")]) / len(old)
    if abs(outranks - 0.5) < SMALLEST_SHIFT:
        return 1.0
    from scipy.stats import mannwhitneyu

    return float(mannwhitneyu(old, new, method="asymptotic").pvalue)
