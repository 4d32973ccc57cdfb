"""Keep a class's routing policy, and work it out for each of its calibrators."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from llmconf._pipeline import PipelineKey, checksum
from llmconf._schema.paths import field_of
from llmconf._thresholds.cutoffs import Backlog, derive_recent_threshold
from llmconf._thresholds.policy import AUDIT_RATE, Per, Policy, Threshold
from llmconf.calibration._heldout import HeldOut
from llmconf.calibration._scores import Ints, Mask
from llmconf.errors import InputError
from llmconf.store._database import Database
from llmconf.store._field_table import FieldTable
from llmconf.store._stored_calibrator import StoredCalibrator


def set_threshold(
    database: Database,
    doc_class: str,
    *,
    max_error: float | None = None,
    per: Per = "field",
    field_limits: Mapping[str, float] | None = None,
    review_cost: float | None = None,
    error_cost: float | None = None,
    audit_rate: float = AUDIT_RATE,
    seed: int = 0,
) -> Threshold:
    """Replace the class's policy, and return its threshold for the pipeline that was used last.

    Give `max_error`, or both costs. The policy is kept even if no threshold qualifies yet, and every later
    fit tries it again.
    """
    # A misspelt name would leave the real class on its old policy. An unused store has no names to go by.
    if not isinstance(doc_class, str) or any(map(database.pipelines, database.classes())):
        try:
            database.classes(doc_class or "")
        except InputError as error:
            raise InputError(f"{error}. For a new class, score one document first") from None
    limits = _resolved(database, doc_class, field_limits or {})
    policy = Policy(max_error, per, limits, review_cost, error_cost, audit_rate, seed)
    threshold = apply_policy(database, doc_class, policy)
    stored = current_calibrator(database, doc_class)
    if threshold.labels_needed and stored and (hint := unused_labels(database, stored)):
        return replace(threshold, message=f"{threshold.message} {hint}")
    return threshold


def apply_policy(database: Database, doc_class: str, policy: Policy) -> Threshold:
    thresholds = {
        stored.version: threshold_of(database, stored, policy)
        for stored in database.active_calibrators(doc_class)
    }
    database.set_policy(doc_class, policy, thresholds)
    if stored := current_calibrator(database, doc_class):
        return thresholds[stored.version]
    subject = f"the latest pipeline of {doc_class!r}" if thresholds else repr(doc_class)
    return Threshold(
        policy,
        f"No threshold qualifies yet: {subject} has no fit. The policy is kept, and `llmconf fit` will "
        "apply it once there are enough labels. Until then everything goes to review.",
    )


def threshold_for(
    database: Database, doc_class: str, pipeline: PipelineKey, heldout: HeldOut
) -> Threshold | None:
    """The threshold for a new fit. None if the class has no policy."""
    policy = database.policy(doc_class)
    return _derive(database, doc_class, pipeline, heldout, policy) if policy else None


def threshold_of(database: Database, stored: StoredCalibrator, policy: Policy) -> Threshold:
    """The threshold for a calibrator that is already in the store."""
    heldout = database.load_heldout(stored.version)
    if heldout is None:
        cause = f"calibrator {stored.version} has no held-out labels"
        return Threshold(policy, f"No threshold qualifies: {cause}. Run `llmconf fit`.")
    return _derive(database, stored.doc_class, stored.pipeline, heldout, policy)


def _derive(
    database: Database, doc_class: str, pipeline: PipelineKey, heldout: HeldOut, policy: Policy
) -> Threshold:
    age = _ages(database, doc_class, pipeline, heldout)
    return derive_recent_threshold(policy, heldout, age, backlog(database.field_table(doc_class), pipeline))


def _ages(database: Database, doc_class: str, pipeline: PipelineKey, heldout: HeldOut) -> Ints:
    """Each held-out document's rank, from 0 for the newest. Those that the store lacks come last."""
    places = _places(heldout, database.labelled_names(doc_class, pipeline.version))
    newest = list(dict.fromkeys(place for place in places if place is not None))
    age = np.full(len(heldout.document_weight), np.iinfo(np.int64).max)
    age[newest] = np.arange(len(newest))
    return age


def _places(heldout: HeldOut, labelled: list[tuple[str, str | None]]) -> Iterator[int | None]:
    """Where each document is in the evidence. A fit knows it by its text or, where it has none, by its id."""
    places = {key: place for place, key in enumerate(heldout.document_key[:, 0].tolist())}
    for names in labelled:
        keys = (checksum(name) for name in reversed(names) if name is not None)
        yield next((places[key] for key in keys if key in places), None)


def unused_labels(database: Database, stored: StoredCalibrator) -> str | None:
    """A threshold rests on the labels of the last fit, so those recorded since then do nothing yet."""
    heldout = database.load_heldout(stored.version)
    labelled = database.labelled_names(stored.doc_class, stored.pipeline.version)
    used = [i for i, place in enumerate(_places(heldout, labelled)) if place is not None] if heldout else []
    # Any that are older than the oldest in the fit were past its window.
    within = labelled[: used[-1]] if used else labelled
    count = len({name for name, _ in within} - {labelled[i][0] for i in used})
    return f"Labelled documents that no fit has used yet: {count:,}. Run `llmconf fit`." if count else None


def current_calibrator(database: Database, doc_class: str) -> StoredCalibrator | None:
    """The active calibrator of the pipeline that was used last."""
    latest = database.pipelines(doc_class)[:1]
    return next((c for c in database.active_calibrators(doc_class) if c.pipeline in latest), None)


def under_threshold(table: FieldTable, pipeline: PipelineKey) -> Mask:
    """The pipeline's entries since it first accepted something."""
    ours: Mask = table.pipeline == pipeline.version
    first = int(table.extraction[ours & table.accepted].min(initial=len(table)))
    return ours & (table.extraction >= first)


def backlog(table: FieldTable, pipeline: PipelineKey) -> Backlog:
    routed = under_threshold(table, pipeline)
    audits, reviews, unanswered = routed & table.audit, routed & ~table.accepted, table.weight == 0
    counted = (audits, audits & unanswered, reviews, reviews & unanswered)
    return Backlog(*(int(np.count_nonzero(mask)) for mask in counted))


def _resolved(database: Database, doc_class: str, limits: Mapping[str, float]) -> dict[str, float]:
    """The limits by their fields' own names. A misspelt one would leave its field with the looser limit."""
    if not limits:
        return {}
    if not isinstance(limits, Mapping):
        raise InputError('field_limits takes a dict, such as {"total": 0.005}')
    known = np.unique(database.field_table(doc_class).field).tolist()
    if not known:
        raise InputError(f"{doc_class!r} has no scored documents to check the field names against")
    labelled = next(iter(database.labelled(doc_class, contents=False)), None)
    resolved: dict[str, float] = {}
    for given, limit in limits.items():
        name = field_of(given)
        if labelled and name not in known:
            with suppress(InputError):
                name = labelled.record.schema.node_at(name.replace("[]", "[0]")).field
        if name not in known:
            raise InputError(f"{doc_class!r} has no field {given!r}; its fields are {', '.join(known[:30])}")
        if resolved.setdefault(name, limit) != limit:
            raise InputError(f"{name!r} is given two limits")
    return resolved
