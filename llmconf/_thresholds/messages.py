"""Say in plain words what a threshold will do, or why there is none."""

from llmconf._thresholds.policy import Policy, Threshold
from llmconf._thresholds.risk_control import CutoffSearch


def describe_threshold(threshold: Threshold, verdicts: dict[str, CutoffSearch]) -> str:
    policy, unit = threshold.policy, f"{threshold.policy.per}s"
    own = {name: at for name, at in threshold.cutoffs.items() if name and name in verdicts}
    rules = [f"{unit} at confidence {at:.3f} or above" for n, at in threshold.cutoffs.items() if n not in own]
    rules = rules[:1] + [f"{name} at {at:.3f} or above" for name, at in own.items()]
    sentences = [f"Accepts {', and '.join(rules)}."]
    if policy.max_error is None:
        sentences.append("Below that, a review costs less than the errors it prevents.")
    else:
        tighter = "".join(
            f", and at most {percent(limit)} for {name}"
            for name, limit in policy.field_limits.items()
            if name in threshold.cutoffs
        )
        limit = percent(policy.max_error)
        sentences.append(f"With 95% confidence, at most {limit} of accepted {unit} are wrong{tighter}.")
    if threshold.error is not None:
        sentences.append(f"On held-out labels, {threshold.error:.1%} were wrong.")
    audit = percent(policy.audit_rate)
    sentences.append(f"Expect to review {threshold.review_load:.1%} of {unit}, the {audit} audit included.")
    return " ".join(sentences)


def describe_shortfall(policy: Policy, name: str, verdict: CutoffSearch, *, alone: bool) -> str:
    subject = f" for {name}" if name else "" if alone else " for the other fields"
    labels = "labelled documents" if policy.per == "document" else "labels"
    needed = f"about {verdict.labels_needed:,} more {labels} needed"
    if verdict.in_reach:
        return f"No threshold qualifies{subject}; {needed}."
    return (
        f"No threshold qualifies{subject}; {needed} at the very least. Even the most confident "
        f"{policy.per}s were wrong too often, so it may take a looser limit or a better extraction."
    )


def percent(rate: float) -> str:
    return f"{rate * 100:.4g}%"
