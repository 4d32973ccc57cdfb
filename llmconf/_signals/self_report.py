"""The model's own score."""

from llmconf._signals.context import NAN, Features, SignalContext, evidence_for, squash

NAMES = ("self_report", "self_mean", "self_lowest")

_UNMEASURED = (NAN,) * len(NAMES)
_UNBACKED = 0.5
"""The most that a score counts for when the text lacks the value. A document can order a high score."""


def measure(context: SignalContext) -> list[Features]:
    reports = [reply.sample.self_reports for reply in context.replies]
    if not any(reports):
        return [_UNMEASURED] * len(context.candidates)
    rows: list[Features] = []
    for candidate, finding in zip(context.candidates, context.findings, strict=True):
        given = [evidence_for(reports[i], path, lists=True) for i, path, _ in candidate.votes]
        scores = [score for score in given if type(score) in (int, float) and 0 <= score <= 1]
        if not scores:
            rows.append(_UNMEASURED)
            continue
        mean = sum(scores) / len(scores)
        most = _UNBACKED if finding and finding.score < 0.7 and not finding.misread else 0.995
        rows.append((mean, squash(min(max(mean, 0.02), most)), squash(min(max(min(scores), 0.02), most))))
    return rows
