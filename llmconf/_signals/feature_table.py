"""A document's features without the document: all that the model needs, to score it or to learn from it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from llmconf._signals import context_words, features, history
from llmconf._signals.context_words import ContextWords, Words
from llmconf._signals.features import Measured, kind_of
from llmconf._signals.history import History, Value, describe

SIGNAL_COLUMNS: dict[str, tuple[str, ...]] = {
    name: module.NAMES
    for name, module in (features.MEASURES | {"history": history, "cues": context_words}).items()
}


def column_names(user_signals: tuple[str, ...]) -> tuple[str, ...]:
    """The columns of `FeatureTable.table`."""
    return (*features.NAMES, *history.NAMES, *context_words.NAMES, *(f"user:{name}" for name in user_signals))


@dataclass(slots=True)
class FeatureTable:
    """Each list has one item per candidate value."""

    measured: NDArray[np.float64]
    values: list[Value]
    kinds: list[str]
    slots: list[int]
    """Candidates for one field share a number. The numbers rise from 0."""
    contexts: list[Words | None]
    page: Words

    @classmethod
    def of(cls, measured: Measured, with_cues: bool = True) -> "FeatureTable":
        context = measured.context
        page = context.page if with_cues else None
        contexts: list[Words | None] = [None] * len(context.candidates)
        for candidate, finding, span in zip(context.candidates, context.findings, context.spans, strict=True):
            if page and finding and span:
                contexts[candidate.index] = context_words.context(
                    page, [span] if candidate.slot.row else finding.spans[:6]
                )
        return cls(
            measured.values,
            [describe(c.slot.node, c.value, c.key) for c in context.candidates],
            [kind_of(candidate) for candidate in context.candidates],
            [number for number, slot in enumerate(context.vote.slots) for _ in slot.candidates],
            contexts,
            context_words.page_words(page),
        )

    @property
    def fields(self) -> list[str]:
        return [value.field for value in self.values]

    def table(self, past: History, learned: ContextWords) -> NDArray[np.float64]:
        """Every feature. Neither `past` nor `learned` may hold this document."""
        built_in = len(features.NAMES)
        parts = (
            self.measured[:, :built_in],
            past.measure(self.values, self.slots),
            learned.measure(self.fields, self.contexts, self.page),
            self.measured[:, built_in:],
        )
        return np.concatenate(parts, axis=1)

    def under(self, table: NDArray[np.float64], learned: ContextWords) -> NDArray[np.float64]:
        """The same table with another calibrator's cues."""
        start, other = len(features.NAMES) + len(history.NAMES), table.copy()
        other[:, start : start + len(context_words.NAMES)] = learned.measure(
            self.fields, self.contexts, self.page
        )
        return other
