"""From a draft to the result that the caller sees."""

from typing import Any

import numpy as np

from llmconf._scoring.cache import ActiveCalibrator
from llmconf._scoring.reasons import REASON_FEATURES, reasons_for
from llmconf._scoring.selection import Selection
from llmconf._thresholds.policy import route
from llmconf.calibration._model.out_of_distribution import unseen_flags
from llmconf.notes import Note, ReasonCode
from llmconf.result import SIGNALS, Alternative, FieldResult, Signals

UNSEEN_PROMPT = (
    "nothing is accepted, because a prompt edit could not be seen: "
    "pass document= or prompt_version= in the call"
)

_UNFAMILIAR = {
    "absent": "here that is not in the text",
    "near": "here that differs from the text",
    "rule_broken": "here that fails a check",
    "no_text": "without the document's text",
    "no_logprobs": "without logprobs",
}


def field_results(
    draft: Selection, model: ActiveCalibrator, document_id: str, accepting: bool
) -> tuple[dict[str, FieldResult], float]:
    """Every field, routed, and the probability that the whole document is right."""
    context, chosen = draft.context, list(draft.chosen.values())
    rows = [candidate.index for candidate in chosen]
    confidences = [max(1e-6, round(draft.probabilities[row], 6)) for row in rows]
    whole = round(model.calibrator.document_confidence(np.array(confidences)), 6)
    threshold = model.threshold if accepting else None
    table, names = draft.table[rows], [candidate.slot.node.field for candidate in chosen]
    novel = unseen_flags(model.calibrator.seen_flags, draft.columns, table, names) if threshold else {}
    routed_by = [-1.0 if i in novel else confidence for i, confidence in enumerate(confidences)]
    routes = route(threshold, names, routed_by, -1.0 if novel else whole, document_id)
    summaries: list[list[Any]] = table[:, [draft.columns.index(name) for name in SIGNALS]].round(4).tolist()
    details = table[:, [draft.columns.index(name) for name in REASON_FEATURES]].tolist()
    fitted = model.calibration.status != "prior"
    fields = {}
    for candidate, confidence, routed, summary, detail in zip(
        chosen, confidences, routes, summaries, details, strict=True
    ):
        slot = candidate.slot
        fields[slot.path] = FieldResult(
            candidate.value,
            confidence,
            routed.decision,
            routed.audit,
            context.spans[candidate.index],
            [
                Alternative(other.value, len(other.votes))
                for other in slot.candidates
                if other is not candidate
            ],
            reasons_for(context, candidate, dict(zip(REASON_FEATURES, detail, strict=True)), confidence),
            Signals(*[value if value == value else None for value in summary]),
            routed.chance,
            model.calibrator.group(draft.feature_table.kinds[candidate.index], slot.node.field)
            if fitted
            else "prior",
        )
    for i, sign in novel.items():
        fields[chosen[i].slot.path].reasons.append(
            Note(
                ReasonCode.UNSEEN_IN_TRAINING,
                f"nothing is accepted {_UNFAMILIAR[sign]}, as the fit saw few such",
            )
        )
    return fields, whole


def send_to_review(fields: dict[str, FieldResult], reason: Note) -> None:
    for result in fields.values():
        result.decision, result.audit, result.review_probability = "review", False, 1.0
        result.reasons.append(reason)
