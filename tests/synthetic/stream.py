"""Made-up scored documents whose true error rates are known, for simulations and tests."""

import time
from dataclasses import dataclass, fields, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, ndtr

from llmconf._pipeline import PipelineKey
from llmconf._thresholds.cutoffs import NO_BACKLOG, Backlog
from llmconf._thresholds.inputs import Deliveries, OpenAudits, ThresholdInputs
from llmconf._thresholds.policy import Threshold, route
from llmconf.calibration._heldout import HeldOut
from llmconf.result import SIGNALS
from llmconf.store._field_table import PRIOR_VERSION, FieldTable
from llmconf.store._stored_calibrator import StoredCalibrator

PIPELINE = PipelineKey("synthetic", "none", "1", "1", "n=5")
_DOUBTFUL_LOGIT = -2.0


@dataclass(frozen=True)
class World:
    """How the made-up documents and their errors are distributed."""

    fields: int = 6
    correlation: float = 0.5
    """How much the errors of one document go together, beyond what their scores show."""
    ease: float = 3.0
    """The mean logit of being right."""
    overconfidence: float = 0.0
    """This is added to the stated logit."""
    wrecked: float = 0.0
    """The share of documents that are wholly wrong, whatever their scores."""
    uneven: bool = False
    """Whether document sizes have a long tail."""
    ties: bool = False
    """Whether confidences take only a few values."""
    unseen: float = 0.0
    """The share of fields that are wrong, each by itself, whatever their scores."""
    very_long: float = 0.0
    """The share of documents that have 25 times as many fields."""
    wrecked_from: int = 0
    """`wrecked` applies only to the documents that have at least this many fields."""
    doubtful: float = 0.0
    """The share of fields with a very low confidence. A document that is wholly wrong has none of them."""

    def chance_wrecked(self, sizes: np.ndarray) -> np.ndarray:
        return self.wrecked * (sizes >= self.wrecked_from)

    def draw(self, documents: int, rng: np.random.Generator) -> HeldOut:
        """Make documents that are labelled in full."""
        sizes = np.full(documents, self.fields)
        if self.uneven:
            sizes = np.ceil(sizes * rng.lognormal(-0.5, 1, documents)).astype(int)
        if self.very_long:
            sizes = np.where(rng.random(documents) < self.very_long, 25 * sizes, sizes)
        document = np.repeat(np.arange(documents), sizes)
        count = len(document)
        position = np.arange(count) - (np.cumsum(sizes) - sizes)[document]
        true_logit = self.ease + rng.normal(0, 1, documents)[document] + rng.normal(0, 1.6, count)
        noise = np.sqrt(self.correlation) * rng.normal(size=documents)[document]
        noise += np.sqrt(1 - self.correlation) * rng.normal(size=count)
        is_wrecked = rng.random(documents) < self.chance_wrecked(sizes)
        if self.doubtful:
            is_doubtful = (rng.random(count) < self.doubtful) & ~is_wrecked[document]
            true_logit = np.where(is_doubtful, _DOUBTFUL_LOGIT, true_logit)
        correct = (ndtr(noise) < expit(true_logit)) & ~is_wrecked[document]
        confidence = expit((np.round(true_logit / 2) * 2 if self.ties else true_logit) + self.overconfidence)
        signals = expit(true_logit[:, None] + rng.normal(0, 1.5, (count, len(SIGNALS))))
        signals[:, 0] = np.ceil(signals[:, 0] * 5) / 5
        signals[rng.random(signals.shape) < 0.05] = np.nan
        if self.unseen:
            correct &= rng.random(count) >= self.unseen
        return HeldOut(
            confidence=confidence,
            before=expit(true_logit / 2),
            correct=correct.astype(float),
            weight=np.ones(count),
            document=document,
            field=np.array([f"f{number}" for number in range(self.fields)])[position % self.fields],
            signals=signals,
            document_confidence=np.exp(np.bincount(document, np.log(confidence))),
            document_correct=(np.bincount(document, ~correct) == 0).astype(float),
            document_weight=np.ones(documents),
        )


def reviewed(
    full: HeldOut, rng: np.random.Generator, *, cutoff: float = 0.9, audit: float = 0.02, gold: int = 0
) -> HeldOut:
    """The labels that routing would get: the first `gold` documents, the low scores and an audit."""
    chance = np.where((full.confidence < cutoff) | (full.document < gold), 1.0, audit)
    labelled = rng.random(len(chance)) < chance
    by_entry = [part.name for part in fields(full) if not part.name.startswith("document_")]
    return replace(
        full,
        **{name: getattr(full, name)[labelled] for name in by_entry} | {"weight": 1 / chance[labelled]},
        document_correct=np.where(np.bincount(full.document, ~labelled), np.nan, full.document_correct),
        document_weight=np.exp(-np.bincount(full.document, np.log(chance))),
    )


def inputs_of(labels: HeldOut, backlog: Backlog = NO_BACKLOG) -> ThresholdInputs:
    """The evidence of a pipeline that has these labels, oldest first, and has delivered nothing."""
    count, nothing = len(labels.document_weight), np.zeros(0)
    return ThresholdInputs(
        heldout=replace(labels, document_key=np.zeros((count, 2), np.int64)),
        routed_at=np.arange(1.0, count + 1),
        deliveries=Deliveries(nothing, nothing, nothing, nothing, np.zeros(0, bool), nothing, nothing),
        open_audits=OpenAudits(nothing, nothing, np.zeros(0, np.int64), np.zeros(0, str)),
        now=count + 1.0,
        policy_set_at=count + 1.0,
        backlog=backlog,
        audit_discount=backlog.audit_discount,
    )


def _route_all(documents: HeldOut, threshold: Threshold) -> list[np.ndarray]:
    """Route each document. Returns each entry's decision, its audit flag and its chance of review."""
    starts = np.flatnonzero(np.diff(documents.document)) + 1
    names, confidences = np.split(documents.field, starts), np.split(documents.confidence, starts)
    routings = []
    for number, document_confidence in enumerate(documents.document_confidence):
        document_id = str(confidences[number][0])
        routings += route(
            threshold, names[number].tolist(), confidences[number].tolist(), document_confidence, document_id
        )
    return [np.array(column) for column in zip(*routings, strict=True)]


def stream(
    training: HeldOut, live: HeldOut, threshold: Threshold, answered: bool = True
) -> tuple[FieldTable, StoredCalibrator]:
    """A store's table and calibrator after `training` was fitted on and `live` was routed."""
    fitted_at = time.time()
    decision, audit, chance = _route_all(live, threshold)
    labelled = (decision == "review") & answered
    training_entries, live_entries = len(training.document), len(live.document)

    def joined(before: ArrayLike, after: ArrayLike) -> np.ndarray:
        return np.concatenate(
            [np.broadcast_to(before, training_entries), np.broadcast_to(after, live_entries)]
        )

    document = joined(training.document, live.document + len(training.document_correct))
    table = FieldTable(
        extraction=document,
        document=document,
        reading=document,
        created_at=joined(fitted_at - 1, fitted_at + 1),
        pipeline=joined(PIPELINE.version, PIPELINE.version),
        calibrator=joined(PRIOR_VERSION, 1),
        field=joined(training.field, live.field),
        confidence=joined(training.before, live.confidence),
        accepted=joined(False, audit | (decision == "accept")),
        audit=joined(False, audit),
        review_probability=joined(1.0, chance),
        signals=np.concatenate([training.signals, live.signals]),
        correct=joined(training.correct, np.where(labelled, live.correct, np.nan)),
        source=joined("gold", np.where(labelled, "review", "")),
        weight=joined(1.0, labelled / chance),
    )
    return table, StoredCalibrator(1, "Synthetic", PIPELINE, {}, threshold, {}, fitted_at, True)
