"""Labelled extractions, with their features rebuilt from the stored samples."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from llmconf._labels.comparison import compare_with_truth
from llmconf._pipeline import checksum
from llmconf._schema.custom_equality import equal
from llmconf._scoring.cache import WINDOW, RecentReviews
from llmconf._scoring.job import Job, stored_job
from llmconf._signals import context_words
from llmconf._signals.context import SignalContext
from llmconf._signals.context_words import DocumentWords
from llmconf._signals.feature_table import FeatureTable, column_names
from llmconf._signals.features import measure
from llmconf._signals.history import Review
from llmconf._voting.parsing import parse_samples
from llmconf.calibration._heldout import Floats
from llmconf.store._records import Labelled

_FEWER = (1, 2, 3)
"""The model also learns from the first few samples alone, so that it is calibrated at every count."""

_FEWER_UNTIL = 6000
"""Labelled fields after which those extra views add nothing but time."""


class FieldLabel(NamedTuple):
    value: Any
    """The value that was judged."""
    correct: bool
    truth: Any
    weight: float


class SampleSubset(NamedTuple):
    """A document as some of its samples show it."""

    feature_table: FeatureTable
    correct: Floats
    """For each candidate value."""
    weight: Floats
    """0 where it is unlabelled."""


@dataclass(frozen=True)
class Example:
    key: tuple[int, int]
    """Checksums of the document and of its labels."""
    columns: tuple[str, ...]
    views: list[SampleSubset]
    """The first has every sample."""
    reviews: list[Review]
    """Its own part in the history."""
    lesson: DocumentWords
    document_weight: float
    """0 unless every entry is labelled."""


def examples_of(labelled: Iterable[Labelled], past: RecentReviews) -> list[Example]:
    """The newest extraction of each document, up to `WINDOW` labelled fields."""
    examples: list[Example] = []
    seen: set[str | None] = set()
    fields = 0
    for known in labelled:
        record = known.record
        job = stored_job(record)
        count = sum(outcome.weight > 0 for outcome in known.outcomes.values())
        if not count or not seen.isdisjoint(job.names):
            continue
        seen.update(job.names)
        if example := _example(job, known, past, fields < _FEWER_UNTIL or record.pipeline.adaptive):
            examples.append(example)
        if (fields := fields + count) >= WINDOW:
            break
    return examples


def _example(job: Job, known: Labelled, past: RecentReviews, with_fewer: bool) -> Example | None:
    record = known.record
    replies, samples, _ = parse_samples(job.schema, record.samples, judged=True)
    if not replies:
        return None
    answers = {
        path: FieldLabel(record.result.fields[path].value, outcome.correct, outcome.truth, outcome.weight)
        for path, outcome in known.outcomes.items()
        if outcome.weight
    }
    full = measure(job.schema, job.source, replies, len(samples), job.user, record.scoring.fallback_sample)
    views = [SampleSubset(FeatureTable.of(full), *_labels(full.context, answers))]
    weights = {answer.weight for answer in answers.values()}
    complete = len(answers) == len(record.result.fields)
    # A truth that was judged through validators, or a function that is not at hand, cannot label other rows.
    labels = (
        compare_with_truth(job.schema, record.result.raw, known.truth) if with_fewer and known.truth else {}
    )
    follows = all(path in labels and labels[path].correct == a.correct for path, a in answers.items())
    for count in (count for count in _FEWER if with_fewer and count < len(replies)):
        drawn = next(i for i, sample in enumerate(samples, 1) if sample is replies[count - 1].sample)
        fewer = measure(job.schema, job.source, replies[:count], max(count, drawn), job.user)
        usable = _outside_lists(fewer.context, answers)
        if complete and len(weights) == 1 and follows:
            usable = _from_truth(job, fewer.context, known.truth, max(weights)) | usable
        views.append(SampleSubset(FeatureTable.of(fewer), *_labels(fewer.context, usable)))
    columns = column_names(job.user.signal_names)
    lesson = _lesson(full.context, answers, views[0].feature_table.page)
    key = checksum(job.names[-1]), checksum([job.names, answers])
    return Example(key, columns, views, past.of(job), lesson, max(weights) * complete)


def _outside_lists(context: SignalContext, answers: Mapping[str, FieldLabel]) -> dict[str, FieldLabel]:
    """With fewer samples the rows may be others, so their paths say nothing."""
    paths = (slot.path for slot in context.vote.slots if not slot.row and not slot.node.item)
    return {path: answers[path] for path in paths if path in answers}


def _from_truth(job: Job, context: SignalContext, truth: Any, weight: float) -> dict[str, FieldLabel]:
    labels = compare_with_truth(job.schema, context.vote.assemble(lambda slot: slot.candidates[0]), truth)
    return {
        slot.path: FieldLabel(slot.candidates[0].value, *labels[slot.path], weight)
        for slot in context.vote.slots
        if slot.path in labels
    }


def _labels(context: SignalContext, answers: Mapping[str, FieldLabel]) -> tuple[Floats, Floats]:
    """An outcome labels every value that was given for its field, since it says which is right."""
    correct, weight = np.zeros(len(context.candidates)), np.zeros(len(context.candidates))
    for slot in context.vote.slots:
        if (answer := answers.get(slot.path)) is None:
            continue
        judged = slot.node.key(answer.value)
        cells = (answers.get(cell.path) for cell in slot.row.slots) if slot.row else None
        invented = cells and all(a is not None and not a.correct and a.truth is None for a in cells)
        for candidate in slot.candidates:
            if slot.node.item or candidate.key == judged or equal(slot.node, candidate.value, answer.value):
                correct[candidate.index] = answer.correct
            elif not answer.correct and not invented:
                correct[candidate.index] = equal(slot.node, candidate.value, answer.truth)
            weight[candidate.index] = answer.weight
    return correct, weight


def _lesson(
    context: SignalContext, answers: Mapping[str, FieldLabel], page_words: context_words.Words
) -> DocumentWords:
    before: dict[str, set[int]] = {}
    for slot in context.vote.slots:
        if context.page and not slot.node.item and (answer := answers.get(slot.path)):
            words = before.setdefault(slot.node.field, set())
            right = answer.value if answer.correct else answer.truth
            finding = context.source.find(slot, right, slot.node.key(right))
            if finding and (finding.score >= 0.7 or finding.misread):
                words.update(context_words.context(context.page, finding.spans[:6]))
    empty = frozenset(field for field in before if field in answers and answers[field].truth is None)
    return DocumentWords(
        page_words, {field: frozenset(words & page_words) for field, words in before.items()}, empty
    )
