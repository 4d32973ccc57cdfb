"""Advice from a class's own labels: what doing with less would cost in review, and what it would save.

Each reduction is tried as the new pipeline that it would be: the stored samples are thinned out, the
features are measured again, and a calibrator is fitted and scored on documents that it has not seen.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from threadpoolctl import threadpool_limits

from llmconf._labels.as_voted import as_voted
from llmconf._pipeline import FEATURES_VERSION, PipelineKey, checksum
from llmconf._scoring.job import Job, stored_job
from llmconf._scoring.recent_reviews import RecentReviews
from llmconf._signals.history import History
from llmconf._thresholds.policy import Policy
from llmconf.calibration._heldout import HeldOut
from llmconf.calibration._model.calibrator import prior
from llmconf.store._database import Database
from llmconf.store._records import Labelled
from llmconf.training._advice_text import Advice, describe_basis, describe_reduction
from llmconf.training._cross_validation import cross_validate
from llmconf.training._examples import Example, count_groups, measure_part, stored_labels
from llmconf.training._reductions import Reduction, reductions_of, saving_of
from llmconf.training._review_work import FEWEST_ERRORS, Basis, ReviewWork, compare_review
from llmconf.training._window import FEWEST_DOCUMENTS, examples_of

_FEWEST_DOCUMENTS = 30
"""With fewer, the figures would be mostly chance."""
_MOST_DOCUMENTS, _MOST_FIELDS = 500, 5000
"""Only this many of the newest labels are used, since each reduction takes as long as a fit."""
_USUAL_BASIS = Basis(0.02, "field")
"""For a class whose policy sets no limit on errors."""


class _Document(NamedTuple):
    example: Example
    labelled: Labelled
    job: Job


def advise(database: Database, doc_class: str, pipeline: PipelineKey) -> Advice:
    """Try fewer samples, each source left out, and no second reading. Nothing is written."""
    if pipeline.features != FEATURES_VERSION:
        return Advice("There is no advice, since the pipeline's features are from another release.")
    labelled = list(_newest(database.labelled(doc_class, pipeline.version)))
    if len(labelled) < _FEWEST_DOCUMENTS:
        return _too_few(len(labelled))
    reductions = reductions_of([each.record for each in labelled])
    if not reductions:
        return Advice(
            "This pipeline has no sample, source or reading that it could do without.", len(labelled)
        )
    reviews = RecentReviews(labelled[0].record.schema)
    with database.review_reader(doc_class) as reader:
        reviews.catch_up(reader)
    documents = _documents(examples_of(database, labelled, reviews), labelled)
    # The matrices are small, so more threads would only slow each other down.
    with threadpool_limits(1):
        return _advice(documents, reviews.history, reductions, _basis_of(database.policy(doc_class)))


def _advice(
    documents: Sequence[_Document], history: History, reductions: Sequence[Reduction], basis: Basis
) -> Advice:
    as_it_is = _heldout(documents, history, None)
    if as_it_is is None or as_it_is.group_count < _FEWEST_DOCUMENTS:
        return _too_few(count_groups(document.example for document in documents))
    tried = [(each, scores) for each in reductions if (scores := _heldout(documents, history, each))]
    # A pipeline that makes no errors can still be shown to need what it has.
    most_errors = max(map(_errors, [as_it_is, *(scores for _, scores in tried)]))
    if most_errors < FEWEST_ERRORS:
        return _too_few(as_it_is.group_count, most_errors)
    if len(as_it_is.document_scores()) < _FEWEST_DOCUMENTS:
        basis = basis._replace(per="field")
    group_count = 1 + max(document.example.group for document in documents)
    work = ReviewWork(as_it_is, basis, group_count)
    records = [document.labelled.record for document in documents]
    reviewable = sum(len(record.result.fields) for record in records) / len(records)
    per_document = reviewable if basis.per == "field" else 1.0
    tradeoffs = []
    for reduction, reduced in tried:
        review = compare_review(work, ReviewWork(reduced, basis, group_count))
        accuracies = (as_it_is.field_scores().accuracy, reduced.field_scores().accuracy)
        saving = saving_of(reduction, records)
        tradeoffs.append(describe_reduction(reduction, review, accuracies, saving, basis, per_document))
    count = len(as_it_is.document_weight)
    message = describe_basis(count, _errors(as_it_is), basis)
    return Advice(message, count, basis.max_error, basis.per, tradeoffs)


def _errors(heldout: HeldOut) -> int:
    return int((heldout.correct == 0).sum())


def _too_few(documents: int, errors: int | None = None) -> Advice:
    has = f"{documents:,}" if errors is None else f"{documents:,}, with {errors:,}"
    return Advice(
        "There are too few labels to say what fewer samples or sources would cost. That takes "
        f"{_FEWEST_DOCUMENTS} labelled documents with {FEWEST_ERRORS} wrong values among them, and this "
        f"pipeline has {has}.",
        documents,
    )


def _basis_of(policy: Policy | None) -> Basis:
    if policy and policy.min_accuracy:
        return Basis(round(1 - policy.min_accuracy, 12), policy.per, counts_reviewed=True)
    return Basis(policy.max_error, policy.per) if policy and policy.max_error else _USUAL_BASIS


def _newest(labelled: Iterator[Labelled]) -> Iterator[Labelled]:
    document_count = field_count = 0
    for extraction in labelled:
        if labels := stored_labels(extraction):
            yield extraction
            document_count, field_count = document_count + 1, field_count + len(labels)
        has_enough = field_count >= _MOST_FIELDS and document_count >= 2 * _FEWEST_DOCUMENTS
        if has_enough or document_count >= _MOST_DOCUMENTS:
            return


def _documents(examples: Sequence[Example], labelled: Sequence[Labelled]) -> list[_Document]:
    """Put each example with the extraction that it was made from, which is its document's newest."""
    by_key: dict[int, tuple[Labelled, Job]] = {}
    for extraction in map(as_voted, labelled):
        job = stored_job(extraction.record)
        by_key.setdefault(checksum(job.identifiers[-1]), (extraction, job))
    return [_Document(example, *by_key[example.key.document]) for example in examples]


def _heldout(documents: Sequence[_Document], history: History, reduction: Reduction | None) -> HeldOut | None:
    """Return the held-out scores under a reduction, or None if it leaves too few documents to fit."""
    examples = [example for document in documents if (example := _reduced(document, reduction))]
    if count_groups(examples) < FEWEST_DOCUMENTS:
        return None
    fitted, _ = cross_validate(examples, history, prior(), prior())
    return fitted.accepting(fitted.safe_grounds()).heldout


def _reduced(document: _Document, reduction: Reduction | None) -> Example | None:
    job, samples = document.job, document.labelled.record.samples
    if reduction and reduction.change == "drop_reading" and job.document:
        job = replace(job, document=replace(job.document, readings=()))
    kept = reduction.keep(samples) if reduction else samples
    measurement = measure_part(job, document.labelled, stored_labels(document.labelled), kept)
    if measurement is None or not measurement.all_samples.weight.any():
        return None
    return replace(document.example, measurement=measurement)
