"""Work out a threshold from today's labels, ignoring the cutoffs that were shown before."""

from dataclasses import replace

from llmconf._thresholds.accuracy import plan_accuracy
from llmconf._thresholds.cutoffs import derive_threshold, labelled_fields, passing_units, scores_per
from llmconf._thresholds.figures import with_figures
from llmconf._thresholds.inputs import ThresholdInputs
from llmconf._thresholds.long_documents import max_fields_to_try
from llmconf._thresholds.policy import Policy, Threshold
from llmconf._thresholds.risk_control import fewest_documents
from llmconf._thresholds.standing import LATER_RISK, RISK_AFTER_ALARM, Standing
from llmconf.calibration._heldout import HeldOut
from llmconf.calibration._intervals import RISK

_MANY_LABELS = 1.5
"""With this many times the documents that a limit needs at the least, a single test is the stronger."""


def fresh_threshold(policy: Policy, inputs: ThresholdInputs, standing: Standing) -> Threshold:
    """Try several values of `max_fields`, so that one very long document does not hold back all others."""
    heldout = inputs.for_bound(standing.since)
    if standing.fields:
        heldout = heldout.of_fields([*standing.fields, *policy.field_limits])
    # After an alarm the maximum may fall, since the long documents may be the ones that went wrong.
    in_use = standing.max_fields if standing.tightened_at is None else None
    standing = replace(standing, tightened_at=None)
    maxima = max_fields_to_try(heldout, in_use)
    first, *for_longer = (_up_to(maximum, policy, heldout, inputs, standing) for maximum in maxima)
    if in_use is not None:
        for_longer = [each for each in for_longer if _holds_for_longer(each, heldout, in_use)]
    if not for_longer:
        return first
    return max([first, *for_longer], key=lambda candidate: with_figures(candidate, inputs).automated)


def _up_to(
    max_fields: int | None, policy: Policy, heldout: HeldOut, inputs: ThresholdInputs, standing: Standing
) -> Threshold:
    """Work out a threshold for the documents that have at most this many fields."""
    too_long = heldout.longer_than(max_fields)
    if too_long.any():
        # A field that only longer documents have has not been tested.
        heldout = heldout.as_routed(max_fields).of_fields(labelled_fields(heldout.of_documents(~too_long)))
    if policy.min_accuracy is not None:
        fresh = plan_accuracy(policy, heldout, inputs, standing, RISK_AFTER_ALARM if standing.since else RISK)
    else:
        fresh = _show_max_error(policy, heldout, standing)
    if not fresh.cutoffs:
        return fresh
    fields = labelled_fields(heldout) if policy.per == "field" else standing.fields
    return replace(fresh, standing=replace(fresh.standing_or_first, fields=fields, max_fields=max_fields))


def _holds_for_longer(threshold: Threshold, heldout: HeldOut, max_fields_in_use: int) -> bool:
    """Say whether the documents that would be newly accepted from have few enough errors by themselves.

    Among all labels they may count for little, although they may be most of the documents from now on.
    """
    longer = heldout.of_documents(heldout.longer_than(max_fields_in_use))
    accepted = scores_per(longer, threshold.policy.per)[passing_units(longer, threshold)]
    return bool(accepted.weight.any()) and accepted.error_rate <= (threshold.error_limit or 0)


def _show_max_error(policy: Policy, heldout: HeldOut, standing: Standing) -> Threshold:
    """Find the cutoffs for `max_error`, with one 5% risk for all of the class's fits.

    Usually the sequential test gets all of it. If the first fit has many labels, a single test gets most.
    """
    assert policy.max_error is not None
    fewest = fewest_documents(policy.max_error, RISK)
    risk = RISK_AFTER_ALARM if standing.since else standing.risk
    if risk is None and heldout.group_count >= _MANY_LABELS * fewest:
        fresh, risk = derive_threshold(policy, heldout), LATER_RISK
    else:
        fresh = derive_threshold(policy, heldout, risk or RISK, repeated=True)
        if risk is None and heldout.group_count >= fewest:
            risk = RISK
    standing = replace(
        standing, risk=risk, cutoffs=fresh.cutoffs, audit_rate=policy.audit_rate, bound=fresh.bound
    )
    return replace(fresh, standing=standing)
