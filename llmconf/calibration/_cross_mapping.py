"""Cross-validate a score map in folds of documents."""

import numpy as np

from llmconf.calibration._arrays import Floats, Mask
from llmconf.calibration._scores import Scores
from llmconf.calibration.maps import Method, fit_map

FOLDS = 5


def cross_mapped(method: Method, scores: Scores, logits: Floats | None = None) -> Floats:
    """Return each confidence under a map that was fitted on the other folds."""
    if method == "raw":
        return scores.confidence
    documents, document_of_entry = np.unique(scores.document, return_inverse=True)
    fold_of_document = np.random.default_rng(0).permutation(len(documents)) % FOLDS
    fold_of_entry = fold_of_document[document_of_entry]
    mapped = np.empty(len(scores))
    for fold in np.unique(fold_of_entry):
        held_out = fold_of_entry == fold
        training = scores[~held_out]
        score_map = fit_map(
            method,
            training.confidence,
            training.correct,
            training.weight,
            logits=logits_of(logits, ~held_out),
        )
        mapped[held_out] = score_map(scores.confidence[held_out], logits_of(logits, held_out))
    return mapped


def logits_of(logits: Floats | None, entries: Mask) -> Floats | None:
    """Select some entries' logits, if there are logits."""
    return None if logits is None else logits[entries]
