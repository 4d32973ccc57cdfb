"""Which stored fields a monitor may judge a calibrator on, and what it compares them with."""

from dataclasses import fields

import numpy as np

from llmconf._monitoring.drift import FEWEST_DOCUMENTS, SignalWindow
from llmconf.calibration._heldout import HeldOut
from llmconf.calibration._scores import Mask, Scores
from llmconf.result import SIGNALS
from llmconf.store._field_table import FieldTable
from llmconf.store._stored_calibrator import StoredCalibrator

REFERENCE_DOCUMENTS = 2000
RECENT_REFERENCE_DOCUMENTS = 100


def subset(table: FieldTable, which: Mask | slice) -> FieldTable:
    return FieldTable(**{part.name: getattr(table, part.name)[which] for part in fields(table)})


def labelled(table: FieldTable, which: Mask | bool = True) -> Scores:
    """Feedback has weight 0, so it is not among these."""
    return Scores(table.confidence, table.correct, table.weight, table.document)[which & (table.weight > 0)]


def whole_documents(table: FieldTable) -> Scores:
    """The accepted extractions that were checked in full, each right only if all its fields are."""
    _, first, index = np.unique(table.extraction, return_index=True, return_inverse=True)
    complete = np.bincount(index, (table.weight == 0) | ~table.accepted) == 0
    right = (np.bincount(index, table.correct == 0) == 0).astype(np.float64)
    return Scores(np.ones(len(first)), right, table.weight[first], table.document[first])[complete]


def newest(table: FieldTable, which: Mask, documents: int) -> Mask:
    """Of the chosen entries, the longest run of the newest that has this many documents."""
    backwards = np.flatnonzero(which)[::-1]
    first_seen = np.sort(np.unique(table.document[backwards], return_index=True)[1])
    beyond = backwards[first_seen[documents]] if len(first_seen) > documents else -1
    return which & (np.arange(len(table)) > beyond)


def unseen(table: FieldTable, stored: StoredCalibrator) -> Mask:
    """The entries of the calibrator's pipeline, but for reruns of the documents it was trained on.

    A rerun has the same id and the same signals. The id alone would also hide a document that came back
    through another OCR engine.
    """
    ours: Mask = table.pipeline == stored.pipeline.version
    earlier = ours & (table.created_at <= stored.created_at) & (table.weight > 0)
    fingerprint = np.zeros(len(table))
    for position, name in enumerate(SIGNALS):
        if name != "history":
            fingerprint += np.nan_to_num(table.signals[:, position], nan=-1.0) * (position + 1)
    identity = (np.bincount(table.extraction, fingerprint).round(6)[table.extraction]) + 1j * table.document
    rerun = np.zeros(len(table), np.bool_)
    suspects = (table.calibrator == stored.version) & np.isin(table.document, table.document[earlier])
    rerun[suspects] = np.isin(identity[suspects], identity[earlier])
    return ours & ~rerun


def checked_at(table: FieldTable, stored: StoredCalibrator, heldout: HeldOut | None) -> float:
    """When the calibrator was fitted or, if a later fit let it stay, how new the labels behind it are."""
    labelled = (table.pipeline == stored.pipeline.version) & (table.weight > 0)
    times = table.created_at[labelled][np.unique(table.document[labelled], return_index=True)[1]]
    # Its evidence has this many documents, so the newest of them is no older than this one.
    count = len(heldout.document_weight) if heldout else 0
    if not 0 < count <= len(times) or not np.any(times <= stored.created_at):
        return stored.created_at
    return max(stored.created_at, float(np.sort(times)[count - 1]))


def readings(table: FieldTable, which: Mask) -> SignalWindow:
    return SignalWindow(table.document[which], table.field[which], table.signals[which])


def references(
    table: FieldTable, stored: StoredCalibrator, heldout: HeldOut | None, until: float
) -> list[SignalWindow]:
    """The documents of the time that the fit learned from, and the newest of them.

    Unlabelled ones count too, since review favours low scores. The newest are there so that a refit on
    changed documents ends the alarm, though older ones remain in its training set.
    """
    earlier = (table.pipeline == stored.pipeline.version) & (table.created_at <= until)
    earlier &= table.extraction <= table.extraction[earlier & (table.weight > 0)].max(initial=-1)
    found = readings(table, newest(table, earlier, REFERENCE_DOCUMENTS))
    if found.documents >= FEWEST_DOCUMENTS:
        return [found, found.newest(RECENT_REFERENCE_DOCUMENTS)]
    if heldout is None:
        return []
    # The calibrator was imported, or its documents have been pruned.
    in_full = heldout.document_weight[heldout.document] == 1
    in_full &= ~np.isnan(heldout.document_correct[heldout.document])
    found = SignalWindow(heldout.document[in_full], heldout.field[in_full], heldout.signals[in_full])
    return [found.newest(REFERENCE_DOCUMENTS)] if found.documents >= FEWEST_DOCUMENTS else []
