"""Say in plain words what a threshold will do, or why there is none."""

from llmconf._thresholds.policy import Threshold


def describe_threshold(threshold: Threshold, in_reach: bool = True) -> str:
    """Describe the routing. `in_reach` is False where more labels alone would not show the limit."""
    policy = threshold.policy
    if threshold.state == "blocked":
        return f"No threshold qualifies: {threshold.reason} Answer them, then run `llmconf fit`."
    if threshold.state == "tightened":
        return _describe_tightened(threshold)
    if not threshold.cutoffs:
        shortfall = _describe_shortfall(threshold, in_reach)
        return f"No threshold qualifies yet. {shortfall} Everything goes to review."
    sentences = [_describe_cutoffs(threshold), _describe_promise(threshold)]
    if threshold.error is not None and policy.min_accuracy is not None:
        sentences.append(f"On held-out labels, {1 - threshold.error:.1%} would have been right.")
    elif threshold.error is not None:
        sentences.append(f"On held-out labels, {threshold.error:.1%} were wrong.")
    sentences.append(
        f"Expect to review {threshold.review_load:.1%} of {policy.per}s, "
        f"including the {percent(threshold.audit_rate)} audit."
    )
    return " ".join([*sentences, *_describe_exceptions(threshold)])


def _describe_exceptions(threshold: Threshold) -> list[str]:
    """Say what goes to review whatever its confidence."""
    policy, sentences = threshold.policy, []
    if threshold.standing and threshold.standing.share_too_long:
        sentences.append(
            f"Documents with more than {threshold.max_fields:,} fields go to review "
            "until the labels show that the promise holds for them too."
        )
    if policy.per == "field":
        waiting = [name for name in policy.field_limits if name not in threshold.cutoffs]
        if threshold.cutoffs.keys() <= policy.field_limits.keys() and threshold.labels_needed:
            waiting.append("the other fields")
        sentences += [f"No threshold qualifies for {name} yet." for name in waiting]
    return sentences


def _describe_tightened(threshold: Threshold) -> str:
    if threshold.automated:
        now = f"Expect to review {threshold.review_load:.1%} of {threshold.policy.per}s"
    else:
        now = "Everything goes to review"
    return f"Routing is tightened: {threshold.reason} {now} until newer answers show that the promise holds."


def _describe_shortfall(threshold: Threshold, in_reach: bool) -> str:
    if in_reach:
        return "More labelled documents are needed to show that the promise holds."
    return (
        f"Even the most confident {threshold.policy.per}s were wrong too often, "
        "so you may need a looser limit or a better extraction."
    )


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
    if policy.min_accuracy is not None:
        return (
            f"With 95% confidence, at least {percent(policy.min_accuracy)} of delivered {policy.per}s "
            "are right, counting reviewed ones as right."
        )
    if policy.max_error is None:
        return "At a lower confidence, a review costs less than the errors that it prevents."
    limits = [f"at most {percent(policy.max_error)} of accepted {policy.per}s are wrong"]
    for name, limit in policy.field_limits.items():
        if name in threshold.cutoffs:
            limits.append(f"at most {percent(limit)} for {name}")
    return f"With 95% confidence, {', and '.join(limits)}."


def describe_rise(what: str, wrong: float, checked: float, limit: float) -> str:
    """Give the evidence that a limit is broken. `what` names the values, such as "audited fields"."""
    return f"{wrong / checked:.1%} of the newest {what} were wrong, and the promise allows {limit:.1%}."


def percent(rate: float) -> str:
    """Write a rate as a percentage with no trailing zeros, such as 0.5%."""
    return f"{rate * 100:.4g}%"
