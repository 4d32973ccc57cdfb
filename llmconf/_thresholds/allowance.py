"""End the lower audit rate that the slack of an accuracy target has paid for."""

from dataclasses import replace

from llmconf._thresholds.messages import describe_threshold
from llmconf._thresholds.policy import Threshold


def after_allowance(threshold: Threshold, documents: int) -> Threshold:
    """Return what applies once the class has had this many documents since the allowance began."""
    standing = threshold.standing
    if standing is None or not standing.allowance or documents < standing.allowance:
        return threshold
    lasting = replace(threshold, audit_rate=standing.audit_rate, standing=replace(standing, allowance=0))
    return replace(lasting, bound=standing.bound, message=describe_threshold(lasting))
