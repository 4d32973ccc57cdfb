"""Say in plain words what a threshold will do, or why there is none."""

from llmconf._thresholds.constraints import OTHER_FIELDS
from llmconf._thresholds.policy import Policy, Threshold
from llmconf._thresholds.risk_control import CutoffSearch


def describe_threshold(threshold: Threshold) -> str:
    """Describe a threshold that accepts something."""
    policy = threshold.policy
    sentences = [_describe_cutoffs(threshold), _describe_promise(threshold)]
    if threshold.error is not None:
        sentences.append(f"On held-out labels, {threshold.error:.1%} were wrong.")
    sentences.append(
        f"Expect to review {threshold.review_load:.1%} of {policy.per}s, "
        f"the {percent(policy.audit_rate)} audit included."
    )
    return " ".join(sentences)


def _describe_cutoffs(threshold: Threshold) -> str:
    policy = threshold.policy
    shared: list[str] = []
    own: list[str] = []
    for name, cutoff in threshold.cutoffs.items():
        if policy.per == "field" and name in policy.field_limits:
            own.append(f"{name} at {cutoff:.3f} or above")
        elif not shared:
            shared.append(f"{policy.per}s at confidence {cutoff:.3f} or above")
    return f"Accepts {', and '.join([*shared, *own])}."


def _describe_promise(threshold: Threshold) -> str:
    policy = threshold.policy
    if policy.max_error is None:
        return "Below that, a review costs less than the errors it prevents."
    limits = [f"at most {percent(policy.max_error)} of accepted {policy.per}s are wrong"]
    for name, limit in policy.field_limits.items():
        if name in threshold.cutoffs:
            limits.append(f"at most {percent(limit)} for {name}")
    return f"With 95% confidence, {', and '.join(limits)}."


def describe_shortfalls(policy: Policy, searches: dict[str, CutoffSearch]) -> list[str]:
    """Say what it would take for each group of fields whose search found no cutoff."""
    sentences = []
    for group, search in searches.items():
        if search.cutoff is not None:
            continue
        if group != OTHER_FIELDS:
            opening = f"No threshold qualifies for {group}"
        elif len(searches) > 1:
            opening = "No threshold qualifies for the other fields"
        else:
            opening = "No threshold qualifies"
        sentences.append(f"{opening}; {_describe_labels_needed(policy, search)}")
    return sentences


def _describe_labels_needed(policy: Policy, search: CutoffSearch) -> str:
    labels = "labelled documents" if policy.per == "document" else "labels"
    needed = f"about {search.labels_needed:,} more {labels} needed"
    if search.in_reach:
        return f"{needed}."
    return (
        f"{needed} at the very least. Even the most confident {policy.per}s were wrong too often, "
        "so it may take a looser limit or a better extraction."
    )


def percent(rate: float) -> str:
    """Write a rate as a percentage with no trailing zeros, such as 0.5%."""
    return f"{rate * 100:.4g}%"
