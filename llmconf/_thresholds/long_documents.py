"""Keep a promise even if the few longest documents are the ones that go wholly wrong.

A bound allows for a few bad documents that the labels happened to miss, and takes them to be of the typical
size. Two rules cover the case that they are the longest ones. A bound is never lower than what that many of
the longest labelled documents would add if all their fields were accepted and wrong. And a threshold has
`max_fields`, so that a document that is much longer than those goes to review.
"""

import math
from dataclasses import dataclass

import numpy as np

from llmconf._thresholds.policy import Per
from llmconf.calibration._arrays import Floats, Mask
from llmconf.calibration._heldout import HeldOut

_LENGTH_MARGIN = 1.5
"""`max_fields` is this many times the length of a labelled document."""

_SHARES_TO_COVER = np.array([0.5, 0.75, 1.0])
"""Values of `max_fields` are tried that cover at least these shares of the fields."""


@dataclass(frozen=True)
class Lengths:
    """The documents that a threshold may accept from, longest first."""

    shares: Floats
    """Each one's share of their fields."""
    checked: Floats
    """The chance that its labels would have shown it to be wholly wrong."""

    def unseen_error(self, risk: float) -> float:
        """Return the share of these documents' fields that may be wrong, with no label showing it.

        A kind of document is missing from the labels with the chance `risk` if ln(1 / risk) of them were to
        be expected. That is three documents at a risk of 5%.
        """
        documents = np.append(0, np.cumsum(self.checked))
        share = np.interp(-math.log(risk), documents, np.append(0, np.cumsum(self.shares)))
        # For documents of one length, this is the exact binomial limit when no label is wrong.
        return -math.expm1(-share)

    def added_by_length(self, risk: float) -> float:
        """Return how much higher `unseen_error` is than it would be for documents of one length."""
        of_one_length = Lengths(self.checked / self.checked.sum(), self.checked)
        return max(0.0, self.unseen_error(risk) - of_one_length.unseen_error(risk))


NO_LENGTHS = Lengths(np.zeros(0), np.zeros(0))
"""A promise about whole documents counts each as one, however long it is."""


def lengths_in_fields(heldout: HeldOut, which: Mask) -> Lengths:
    """Measure documents by their labels of the chosen fields, where single fields are audited.

    A long document has some audits even at a low rate, so each counts as checked.
    """
    counted = which & (heldout.weight > 0) & heldout.field_scores().may_be_accepted
    lengths = np.bincount(heldout.document[counted], heldout.stands_for[counted])
    lengths = np.sort(lengths[lengths > 0])[::-1]
    return Lengths(lengths / heldout.weight[counted].sum(), np.ones(len(lengths)))


def lengths_per(heldout: HeldOut, per: Per) -> Lengths:
    """Measure documents that are audited as a whole, so that each counts as much as its audit rate."""
    if per == "document":
        return NO_LENGTHS
    documents = np.unique(heldout.document[heldout.field_scores().may_be_accepted])
    lengths = np.fmax(heldout.document_length, heldout.labels_by_document())
    longest_first = documents[np.argsort(-lengths[documents])]
    checked = heldout.audit_rates()[longest_first]
    weights = checked * lengths[longest_first]
    return Lengths(weights / weights.sum(), checked)


def max_fields_for(length: float) -> int:
    """Return the most fields that a document may have, if the labels include documents of this length."""
    return math.ceil(_LENGTH_MARGIN * length)


def max_fields_to_try(heldout: HeldOut, in_use: int | None) -> list[int | None]:
    """Return the maximum in use, and higher ones that each cover more of the documents. No label is read."""
    lengths = np.sort(heldout.document_length[~np.isnan(heldout.document_length)])
    if not len(lengths):
        return [in_use]
    running = np.cumsum(lengths)
    longest_needed = lengths[np.searchsorted(running, _SHARES_TO_COVER * running[-1])]
    maxima = [max_fields_for(length) for length in longest_needed]
    if in_use is not None:
        maxima = [*(maximum for maximum in maxima if maximum > in_use), in_use]
    # Of those that cover the same documents, the last one stays.
    by_documents_covered = {int(np.count_nonzero(lengths <= maximum)): maximum for maximum in maxima}
    return [maximum for _, maximum in sorted(by_documents_covered.items())]
