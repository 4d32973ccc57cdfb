"""Choose each field's value and give it a probability."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from llmconf._schema import Schema
from llmconf._scoring import adaptive
from llmconf._scoring.cache import ActiveCalibrator
from llmconf._scoring.job import Job
from llmconf._signals import rules
from llmconf._signals.context import SignalContext
from llmconf._signals.feature_table import FeatureTable, column_names
from llmconf._signals.features import measure
from llmconf._voting.parsing import ParsedSample
from llmconf._voting.tally import Candidate, FieldVotes
from llmconf.calibration._heldout import Floats

Tabulate = Callable[[FeatureTable], Floats]
"""Adds the features that come from labels."""


@dataclass(slots=True)
class Selection:
    context: SignalContext
    feature_table: FeatureTable
    columns: tuple[str, ...]
    table: Floats
    probabilities: list[float]
    chosen: dict[FieldVotes, Candidate]
    fallback_sample: int | None
    raw: Any = None
    data: Any = None


def score_candidates(
    job: Job,
    model: ActiveCalibrator,
    tabulate: Tabulate,
    replies: Sequence[ParsedSample],
    drawn: int,
    fallback_sample: int | None = None,
) -> Selection:
    measured = measure(job.schema, job.source, replies, drawn, job.user, fallback_sample)
    feature_table = FeatureTable.of(measured, with_cues=bool(model.cues.words))
    columns, table = column_names(job.user.signal_names), tabulate(feature_table)
    predict = partial(
        model.calibrator.probabilities,
        columns,
        table,
        feature_table.kinds,
        feature_table.fields,
        feature_table.slots,
    )
    p = predict().tolist()
    # Only a model that has seen this pipeline's labels, or its predecessor's, may overrule the vote.
    by_vote = model.calibration.status == "prior"

    def choose(slot: FieldVotes) -> Candidate:
        if fallback_sample is not None or len(slot.candidates) == 1:
            return slot.candidates[0]
        return max(slot.candidates, key=lambda c: (len(c.votes) * by_vote, p[c.index]))

    chosen = {slot: choose(slot) for slot in measured.context.vote.slots}
    if job.options.rules and any(candidate is not slot.candidates[0] for slot, candidate in chosen.items()):
        # The rules ran on the plain vote, and must speak of the data that is returned.
        job.user.check(job.schema, measured.context.vote, chosen.__getitem__)
        table[:, [columns.index(name) for name in rules.NAMES]] = rules.measure(measured.context)
        p = predict().tolist()
    return Selection(measured.context, feature_table, columns, table, p, chosen, fallback_sample)


def wants_another(draft: Selection, model: ActiveCalibrator) -> bool:
    held = len(draft.context.replies)
    if model.calibration.status == "prior":
        # The prior's probabilities are unchecked, so go by the vote: two at least, then a majority.
        leaders = (slot.candidates[0] for slot in draft.chosen if not slot.node.item)
        split = any(2 * len(c.votes) <= (c.slot.row.support if c.slot.row else held) for c in leaders)
        return (
            held < 2 or split or any(2 * len(rows) >= held for slot in draft.chosen for rows in slot.left_out)
        )
    p = np.array(draft.probabilities)
    if adaptive.unsettled(p, draft.feature_table.slots, held):
        return True
    if held > 1 or model.threshold is None:
        return False
    confidences = p[[candidate.index for candidate in draft.chosen.values()]]
    cutoffs = np.array([model.threshold.cutoff(slot.node.field) for slot in draft.chosen])
    if model.threshold.policy.per == "document":
        confidences = np.full(len(cutoffs), model.calibrator.document_confidence(confidences))
    return adaptive.near_cutoff(confidences, cutoffs)


def select_values(
    job: Job, model: ActiveCalibrator, tabulate: Tabulate, replies: Sequence[ParsedSample], drawn: int
) -> Selection:
    """A draft with valid data: the vote, or else the sample that is closest to it."""
    draft = score_candidates(job, model, tabulate, replies, drawn)
    raw = draft.context.vote.assemble(draft.chosen.__getitem__)
    valid, data = _validate(job.schema, raw, replies)
    if not valid:
        backing = [0] * len(replies)
        for candidate in draft.context.candidates:
            for reply, _, _ in candidate.votes:
                backing[reply] += len(candidate.votes)
        fallback_sample = backing.index(max(backing))
        draft = score_candidates(job, model, tabulate, replies, drawn, fallback_sample)
        raw = draft.context.vote.assemble(draft.chosen.__getitem__)
        valid, data = _validate(job.schema, raw, replies)
        if not valid:
            raw = replies[fallback_sample].raw
            data = job.schema.build(raw)
    draft.raw, draft.data = raw, data
    return draft


def _validate(schema: Schema, raw: Any, replies: Sequence[ParsedSample]) -> tuple[bool, Any]:
    if schema.model is None:
        return any(raw == reply.raw for reply in replies) or schema.root.problem(raw) is None, raw
    try:
        return True, schema.build(raw)
    except Exception:
        # A validator may raise anything.
        return False, None
