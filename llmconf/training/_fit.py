"""Fit each pipeline of a class, and activate the fit if it does better on documents that it has not seen."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from llmconf._pipeline import FEATURES_VERSION, PipelineKey
from llmconf._scoring.cache import WINDOW, RecentReviews
from llmconf.calibration import metrics
from llmconf.calibration._heldout import Floats, HeldOut
from llmconf.calibration._model.calibrator import Calibrator, prior
from llmconf.store import Record
from llmconf.store._database import Database
from llmconf.store._stored_calibrator import FitMetrics, FitSummary, StoredCalibrator
from llmconf.training._cross_validation import Evaluation, cross_validate
from llmconf.training._examples import Example, examples_of
from llmconf.training._policies import apply_policy, threshold_for
from llmconf.training._train import train, with_seen_flags

FEWEST_DOCUMENTS = 10


@dataclass(frozen=True)
class FitReport:
    doc_class: str
    pipeline: PipelineKey
    message: str
    documents: int = 0
    fields: int = 0
    activated: bool = False
    version: int | None = None
    """The calibrator that is in use now."""
    before: FitMetrics | None = None
    """brier, ece, auroc and aurc under the built-in prior."""
    after: FitMetrics | None = None
    """The same, held out, for the calibrator in use now."""
    threshold: str | None = None
    """What the class's policy comes to, if it has one."""

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"before": dict(self.before or {}), "after": dict(self.after or {})}


def fit(database: Database, doc_class: str | None = None) -> list[FitReport]:
    """A report for each pipeline that has outcomes, and for the latest one of each class."""
    # The matrices are small, so more threads only fight each other.
    with threadpool_limits(1):
        return [
            report
            for name in database.classes(doc_class)
            # Oldest first, so that the pipeline in use ends as the one activated last.
            for rank, pipeline in reversed(list(enumerate(database.pipelines(name))))
            if (report := _fit_pipeline(database, name, pipeline)).documents or rank == 0
        ]


def load_examples(
    database: Database, doc_class: str, pipeline: PipelineKey
) -> tuple[list[Example], RecentReviews, Record] | None:
    """With the class's history and the pipeline's newest labelled record."""
    newest = next(database.labelled(doc_class, pipeline.version, contents=False), None)
    if newest is None:
        return None
    past = RecentReviews(newest.record.schema)
    past.add(database.leaf_outcomes(doc_class, 0, WINDOW))
    return examples_of(database.labelled(doc_class, pipeline.version), past), past, newest.record


def _fit_pipeline(database: Database, doc_class: str, pipeline: PipelineKey) -> FitReport:
    current = next((c for c in database.active_calibrators(doc_class) if c.pipeline == pipeline), None)

    def unchanged(message: str, documents: int = 0, fields: int = 0) -> FitReport:
        if current is None:
            return FitReport(doc_class, pipeline, message, documents, fields)
        before, after = current.report.before, current.report.after
        return FitReport(
            doc_class,
            pipeline,
            message,
            documents,
            fields,
            False,
            current.version,
            before,
            after,
            current.threshold.message if current.threshold else None,
        )

    if pipeline.features != FEATURES_VERSION:
        return unchanged("Its features are from another release. Run `llmconf rebuild`, then fit again.")
    if (loaded := load_examples(database, doc_class, pipeline)) is None:
        return unchanged("There are no outcomes to learn from yet. Record some, then fit again.")
    examples, past, newest = loaded
    if len(examples) < FEWEST_DOCUMENTS:
        message = (
            f"Too few labels to fit: {len(examples)} labelled document(s), and a fit needs "
            f"{FEWEST_DOCUMENTS}. Feedback on accepted fields does not count. Nothing was changed."
        )
        return unchanged(message, len(examples))

    keys = np.array([example.key for example in examples], np.int64)
    base, base_name = _base(database, newest, pipeline, keys[:, 0])
    earlier = database.load_heldout(current.version) if current else None
    if current and earlier and np.array_equal(np.sort(earlier.document_key[:, 1]), np.sort(keys[:, 1])):
        message = f"No labels have changed since calibrator {current.version} was checked, so it stays."
        return unchanged(message, len(examples), len(earlier.correct))

    rival = current.model if current else base
    new, old = cross_validate(examples, past.history, base, rival, pipeline.adaptive)
    taught = _taught(current, earlier)
    unseen = ~np.isin(keys[:, 1], taught.document_key[:, 1]) if taught else np.ones(len(keys), bool)
    testable = unseen.sum() >= FEWEST_DOCUMENTS
    contest = [_brier(side.heldout.of_documents(unseen)) if testable else 0.0 for side in (new, old)]
    against = f"calibrator {current.version}" if current else base_name
    versus = f"Brier {contest[0]:.4f} against {contest[1]:.4f} on {unseen.sum()} held-out documents"
    if contest[0] < contest[1]:
        message = f"Activated: the fit beats {against} ({versus})."
        model = with_seen_flags(train(examples, past.history, base), examples)
        return _publish(database, doc_class, pipeline, new, message, len(examples), model)
    if current is None:
        message = f"The fit does not beat {against} ({versus}), so those weights, now checked, are the fit."
        return _publish(database, doc_class, pipeline, old, message, 0, with_seen_flags(base, examples))

    # The new labels are held-out evidence for the model that stays, so its threshold gains from them.
    heldout, trained_on = old.heldout, 0
    if taught:
        # It has seen a document whose labels changed, so that one is scored out of fold.
        seen = np.isin(keys[:, 0], taught.document_key[:, 0])
        kept = taught.of_documents(np.isin(taught.document_key[:, 1], keys[:, 1]))
        kept += new.heldout.of_documents(seen & unseen)
        heldout, trained_on = kept + old.heldout.of_documents(~seen), len(kept.document_weight)
    untested = f"testing another fit takes {FEWEST_DOCUMENTS} newly labelled documents, not {unseen.sum()}"
    why = f"a new fit does no better ({versus})" if testable else untested
    message = f"Calibrator {current.version} stays: {why}."
    staying = Evaluation(heldout, current.report.contributions)
    return _publish(database, doc_class, pipeline, staying, message, trained_on, current)


def _base(
    database: Database, newest: Record, pipeline: PipelineKey, documents: Any
) -> tuple[Calibrator, str]:
    """What the fit is shrunk toward: the calibrator that was borrowed, unless it saw these documents."""
    calibration = newest.result.calibration
    if calibration.status == "borrowed" and calibration.version is not None:
        lender = database.calibrator(calibration.version)
        seen = database.load_heldout(lender.version)
        if (
            seen
            and lender.pipeline.features == pipeline.features
            and not np.isin(documents, seen.document_key).any()
        ):
            return lender.model, f"the borrowed calibrator {lender.version}"
    return prior(), "the built-in prior"


def _taught(current: StoredCalibrator | None, earlier: HeldOut | None) -> HeldOut | None:
    """The out-of-fold scores of the documents that the calibrator in use was trained on. They come first."""
    if current is None or earlier is None or len(earlier.document_key) != len(earlier.document_weight):
        return None
    return earlier.of_documents(np.arange(len(earlier.document_key)) < current.report.trained_on)


def _brier(heldout: HeldOut) -> float:
    return metrics.brier(heldout.confidence, heldout.correct, heldout.weight)


def _figures(confidence: Floats, correct: Floats, weight: Floats) -> FitMetrics:
    figures = asdict(metrics.summarize(confidence, correct, weight))
    return FitMetrics(**{name: figure and round(figure, 6) for name, figure in figures.items()})


def _publish(
    database: Database,
    doc_class: str,
    pipeline: PipelineKey,
    evaluation: Evaluation,
    message: str,
    trained_on: int,
    model: Calibrator | StoredCalibrator,
) -> FitReport:
    """Activate a new model with its threshold, or renew the evidence and threshold of a stored one."""
    heldout = evaluation.heldout
    if heldout.correct.min() == heldout.correct.max():
        kind, other = ("right", "error") if heldout.correct[0] else ("wrong", "right value")
        message += f" Every labelled field is {kind}, so the ranking is unchecked until the first {other}."
    summary: dict[str, Any] = {
        "message": message,
        "documents": len(heldout.document_weight),
        "fields": len(heldout.correct),
        "before": _figures(heldout.before, heldout.before_correct, heldout.weight),
        "after": _figures(heldout.confidence, heldout.correct, heldout.weight),
    }
    policy = database.policy(doc_class)
    threshold = threshold_for(database, doc_class, pipeline, heldout)
    parts: dict[str, Any] = {
        "threshold": threshold,
        "report": FitSummary(**summary, contributions=evaluation.contributions, trained_on=trained_on),
        "heldout": heldout,
    }
    if isinstance(model, Calibrator):
        version = database.activate(doc_class, pipeline, model=model, **parts).version
    else:
        database.renew(version := model.version, **parts)
    if (latest := database.policy(doc_class)) and latest != policy:
        # It was changed while this threshold was being worked out.
        threshold = apply_policy(database, doc_class, latest)
    return FitReport(
        doc_class,
        pipeline,
        activated=isinstance(model, Calibrator),
        version=version,
        threshold=threshold.message if threshold else None,
        **summary,
    )
