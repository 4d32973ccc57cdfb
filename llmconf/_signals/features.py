"""The table of features: a row for each value that some sample gave, a column for each measure."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from llmconf._schema import Schema
from llmconf._signals import agreement, arithmetic, layout, ocr, rules, self_report, tokens, value_shape
from llmconf._signals.context import NAN, DocumentIndex, SignalContext
from llmconf._signals.grounding import citation, presence
from llmconf._signals.grounding.spans import place
from llmconf._signals.user_code import UserCode
from llmconf._voting.parsing import ParsedSample
from llmconf._voting.tally import Candidate, tally_votes

MEASURES = {
    "agreement": agreement,
    "token_probability": tokens,
    "self_report": self_report,
    "citation": citation,
    "grounding": presence,
    "layout": layout,
    "ocr": ocr,
    "rules": rules,
    "arithmetic": arithmetic,
    "form": value_shape,
}
"""Each module has `NAMES`, and `measure(context)`, which gives those features for every candidate."""

NAMES: tuple[str, ...] = tuple(name for module in MEASURES.values() for name in module.NAMES)


@dataclass(slots=True)
class Measured:
    context: SignalContext
    values: NDArray[np.float64]
    """The columns of `NAMES`, then the user's signals. None of them depends on a label."""


def measure(
    schema: Schema,
    source: DocumentIndex,
    replies: Sequence[ParsedSample],
    drawn: int,
    user: UserCode,
    fallback_sample: int | None = None,
) -> Measured:
    voted = tally_votes(schema.root, replies, user.same, fallback_sample)
    candidates = [candidate for slot in voted.slots for candidate in slot.candidates]
    for index, candidate in enumerate(candidates):
        candidate.index = index
    user.run(schema, voted, source.document)
    findings = [source.find(c.slot, c.value, c.key) for c in candidates]
    context = SignalContext(source, replies, drawn, voted, user, candidates, findings)
    context.spans = place(context)
    parts = [module.measure(context) for module in MEASURES.values()]
    if user.signal_names:
        parts.append([[NAN if s is None else s for s in user.signals_of(c)] for c in candidates])
    flat = chain.from_iterable(chain.from_iterable(zip(*parts, strict=True)))
    return Measured(context, np.fromiter(flat, np.float64).reshape(len(candidates), -1))


def kind_of(candidate: Candidate) -> str:
    """Values of one kind share terms in the model. Null is a kind of its own."""
    if candidate.key is None:
        return "null"
    kind = candidate.slot.node.kind
    return {"integer": "number", "datetime": "date", "time": "date", "boolean": "enum"}.get(kind, kind)
