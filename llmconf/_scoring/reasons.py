"""Why a value may be wrong, in words that a reviewer takes in at a glance. None quotes another document."""

from collections.abc import Mapping

from llmconf._schema.equality import as_text
from llmconf._signals.context import SignalContext
from llmconf._voting.tally import Candidate
from llmconf.notes import Note, ReasonCode

REASON_FEATURES = (
    "citation",
    "quote_match",
    "token_probability",
    "self_report",
    "ocr",
    "region",
    "date_ambiguous",
    "near_miss",
    "corrected",
    "cue_elsewhere",
    "cue_on_page",
    "row_distance",
)


def _show(value: object) -> str:
    text = " ".join(as_text(value).split())
    text = text if len(text) <= 60 else text[:59] + "…"
    return f'"{text}"' if isinstance(value, str) else text


def reasons_for(
    context: SignalContext, chosen: Candidate, f: Mapping[str, float], confidence: float
) -> list[str]:
    """`f` holds `REASON_FEATURES`. NaN fails every comparison, so what was not measured says nothing."""
    reasons = [*context.broken.get(chosen.index, ()), *_dissent(context, chosen), *_absence(context, chosen)]
    if f["quote_match"] < 0.8:
        reasons.append("the model's quote does not match the text")
    elif f["citation"] < 0.5:
        reasons.append("the model's quote does not show this value")
    if f["corrected"] > 0.5:
        reasons.append("reviewers have corrected this value before")
    elif f["near_miss"] > 0.75:
        reasons.append("it differs slightly from a value that reviewers have confirmed")
    if f["ocr"] < 0.7:
        reasons.append(f"the OCR engine was unsure here ({f['ocr']:.0%})")
    elif f["region"] < 0.6:
        reasons.append(f"the OCR engine was unsure of this part of the page ({f['region']:.0%})")
    if chosen.key is None and f["cue_on_page"] > 0.5:
        reasons.append("it is empty, but the text has wording that usually goes with this field")
    elif f["cue_elsewhere"] > 0.5:
        reasons.append("the wording that usually goes with this field is elsewhere in the text")
    if f["date_ambiguous"] > 0:
        reasons.append("day and month could be either way round")
    if f["row_distance"] > 1:
        reasons.append("it is printed away from the rest of its row")
    if f["token_probability"] < 0.7:
        reasons.append(f"the model hesitated as it wrote this ({f['token_probability']:.0%})")
    if f["self_report"] < 0.7:
        reasons.append(f"the model rated this {f['self_report']:.0%}")
    return (
        reasons
        if reasons or confidence >= 0.9
        else [Note(ReasonCode.WEAK_EVIDENCE, "no fault was found, but the evidence for it is thin")]
    )


def _dissent(context: SignalContext, chosen: Candidate) -> list[str]:
    slot, n = chosen.slot, len(context.replies)
    reasons = []
    rivals = [other for other in slot.candidates if other is not chosen]
    for other in rivals[:2]:
        said = "left it empty" if other.key is None else f"read {_show(other.value)}"
        reasons.append(f"{len(other.votes)} of {n} samples {said}")
    if rivals[2:]:
        reasons.append(f"{sum(len(other.votes) for other in rivals[2:])} of {n} samples read something else")
    if slot.row and slot.row.support < n:
        reasons.append(f"{n - slot.row.support} of {n} samples left out this row")
    for holders in sorted(slot.left_out, key=len, reverse=True)[:2]:
        found = "another row" if slot.node.item else "a value"
        reasons.append(f"{len(holders)} of {n} samples found {found}: {_show(holders[0][2])}")
    return reasons


def _absence(context: SignalContext, chosen: Candidate) -> list[str]:
    finding, span = context.findings[chosen.index], context.spans[chosen.index]
    if finding is None or finding.score == 1:
        return []
    if span is None or context.page is None:
        return ["it is not in the text"]
    text = context.page.text
    start, end = span
    # Show a clipped word or a sign in full, since that is the difference.
    while start and span[0] - start < 12 and not text[start - 1].isspace():
        start -= 1
    while end < len(text) and end - span[1] < 12 and not text[end].isspace():
        end += 1
    return [f"it is not in the text, which has {_show(text[start:end])}"]
