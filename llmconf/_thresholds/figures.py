"""Add to a threshold what its held-out labels say it will do, and its message."""

from dataclasses import replace

from llmconf._thresholds.accuracy import with_delivered_figures
from llmconf._thresholds.cutoffs import with_held_out_figures
from llmconf._thresholds.inputs import ThresholdInputs
from llmconf._thresholds.messages import describe_threshold
from llmconf._thresholds.policy import Per, Threshold
from llmconf.calibration._arrays import Mask
from llmconf.calibration._heldout import HeldOut


def with_figures(threshold: Threshold, inputs: ThresholdInputs) -> Threshold:
    policy, standing = threshold.policy, threshold.standing_or_first
    heldout = inputs.without_open_audits(standing.since)
    if threshold.cutoffs.keys() > policy.field_limits.keys():
        threshold = replace(threshold, labels_needed=None)

    # Pooled weights lean on the first documents, which would hide that the documents have become longer.
    too_long = heldout.longer_than(standing.max_fields)
    share_too_long = _share_in(too_long, heldout, policy.per)
    if too_long.any():
        heldout = heldout.of_documents(~too_long)
    if policy.min_accuracy is None:
        threshold = with_held_out_figures(threshold, heldout.pooled())
    else:
        threshold = with_delivered_figures(threshold, heldout)
        threshold = replace(threshold, error=threshold.error and threshold.error * (1 - share_too_long))
    coverage = threshold.coverage * (1 - share_too_long)
    if policy.per == "field":
        coverage *= inputs.labelled_share
    standing = replace(standing, share_too_long=share_too_long)
    threshold = replace(threshold, coverage=coverage, standing=standing)
    return replace(threshold, message=describe_threshold(threshold))


def _share_in(documents: Mask, heldout: HeldOut, per: Per) -> float:
    """Return the share of all fields, or of all documents, that the chosen documents are."""
    if per == "field":
        weight, chosen = heldout.weight, documents[heldout.document]
    else:
        weight, chosen = heldout.document_weight, documents
    return float(weight[chosen].sum() / weight.sum()) if weight.any() else 0.0
