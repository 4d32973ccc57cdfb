"""List calibrator versions, roll back to one, and move one between stores as plain JSON."""

import json
from dataclasses import asdict, replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from llmconf._pipeline import PipelineKey, digest
from llmconf._thresholds.lifetime import for_other_calibrator, next_threshold
from llmconf._thresholds.policy import Policy, Threshold
from llmconf.calibration._heldout import HeldOut
from llmconf.calibration._model.calibrator import Calibrator
from llmconf.errors import InputError, StoreError
from llmconf.store._database import Database, StoreLocation, open_database
from llmconf.store._format_2 import with_training_keys
from llmconf.store._stored_calibrator import FitSummary, StoredCalibrator
from llmconf.training._policies import apply_policy, threshold_in_use, without_labels
from llmconf.training._threshold_inputs import load_inputs, load_record

FORMAT = 2
"""The format of an export. In format 1, the fit summary gave a count in place of `training_keys`."""

_KIND = "llmconf calibrator"


def list_versions(database: StoreLocation, doc_class: str | None = None) -> list[dict[str, Any]]:
    """List the calibrator versions in a store, oldest first.

    Args:
        database: A `Store`, or its path or URL.
        doc_class: The class to list. By default all are listed.

    Returns:
        For each version, what `llmconf calibrators list --json` prints: its `version`, `doc_class`,
        `pipeline`, `model`, `active`, `created_at`, `documents`, held-out `brier` and `threshold`.

    Raises:
        InputError: The store has no such class.
        StoreError: There is no store at that location.

    Example:
        >>> import llmconf
        >>> schema = {"title": "Receipt", "type": "object", "properties": {"total": {"type": "number"}}}
        >>> with llmconf.Store(":memory:") as store:
        ...     for total in range(12):
        ...         result = llmconf.score(schema, f"Total {total}", [f'{{"total": {total}}}'], store=store)
        ...         store.record_outcome(result.id, confirmed=["total"])
        ...     reports = store.fit()
        ...     [(entry["version"], entry["active"], entry["documents"]) for entry in list_versions(store)]
        [(1, True, 12)]
    """
    database = open_database(database, create=False)
    # This refuses a misspelt class, which would otherwise seem to have no versions.
    database.classes(doc_class)
    return [stored.describe() for stored in database.calibrators(doc_class)]


def roll_back(
    database: StoreLocation, version: int | None = None, *, doc_class: str | None = None
) -> StoredCalibrator:
    """Activate an earlier version, with a threshold for the class's policy of today.

    Running workers use it from their next extraction.

    Args:
        database: A `Store`, or its path or URL.
        version: The version to activate. By default it is the one before the active one.
        doc_class: The class. It is needed only if no version is given and the store has several classes.

    Returns:
        The calibrator that is now active, with its `version`, `doc_class` and `threshold`.

    Raises:
        InputError: There is no such version, or it belongs to another class, or there is no earlier one.
        StoreError: There is no store at that location.

    Example:
        >>> import llmconf
        >>> schema = {"title": "Receipt", "type": "object", "properties": {"total": {"type": "number"}}}
        >>> with llmconf.Store(":memory:") as store:
        ...     for total in range(24):
        ...         result = llmconf.score(schema, f"Total {total}", [f'{{"total": {total}}}'], store=store)
        ...         store.record_outcome(result.id, corrected={"total": total if total < 12 else -1})
        ...         if total in (11, 23):
        ...             print("fitted", store.fit()[0].version)
        ...     print("back to", roll_back(store).version)
        fitted 1
        fitted 2
        back to 1
    """
    database = open_database(database, create=False)
    stored = _previous_version(database, doc_class) if version is None else database.calibrator(version)
    if doc_class not in (None, stored.doc_class):
        raise InputError(f"version {version} belongs to {stored.doc_class!r}, not to {doc_class!r}")
    policy = database.policy(stored.doc_class)
    threshold = _threshold_after_roll_back(database, stored, policy) if policy else None
    return database.reactivate(stored.version, threshold)


def _threshold_after_roll_back(database: Database, stored: StoredCalibrator, policy: Policy) -> Threshold:
    """The version keeps the cutoffs that it had, unless the errors have risen since."""
    inputs = load_inputs(database, stored)
    if inputs is None:
        return without_labels(stored, policy).caused_by("rollback")
    previous, in_use = stored.threshold, threshold_in_use(database, stored.doc_class, stored.pipeline)
    if in_use and (previous is None or previous.standing_or_first.since != in_use.standing_or_first.since):
        previous = for_other_calibrator(in_use)
    return next_threshold(policy, inputs, previous).caused_by("rollback")


def _threshold_after_import(database: Database, export: "_Export", policy: Policy) -> Threshold | None:
    if export.heldout is None:
        return None
    inputs = load_record(database, export.doc_class, export.pipeline).inputs_for(export.heldout)
    previous = threshold_in_use(database, export.doc_class, export.pipeline)
    if previous:
        # Its labels have not been tested here, but a rise in this store's errors counts against it too.
        previous = for_other_calibrator(previous)
        standing = replace(previous.standing_or_first, risk=None, fields=[], max_fields=None)
        previous = replace(previous, standing=standing)
    return next_threshold(policy, inputs, previous).caused_by("import")


def _previous_version(database: Database, doc_class: str | None) -> StoredCalibrator:
    """Find the version before the one that was activated last, for the same pipeline."""
    names = database.classes(doc_class)
    if not names:
        raise InputError("the store has no documents yet")
    if len(names) > 1:
        raise InputError("the store has several classes, so name a version, or a class with --doc-class")
    if active := database.active_calibrators(names[0]):
        for stored in reversed(database.calibrators(names[0])):
            if stored.pipeline == active[0].pipeline and stored.version < active[0].version:
                return stored
    raise InputError(f"{names[0]!r} has no earlier calibrator to roll back to")


def export_version(database: StoreLocation, version: int) -> dict[str, Any]:
    """Export a version as plain JSON values, which hold no text or value from any document.

    Args:
        database: A `Store`, or its path or URL.
        version: The version, as `list_versions` gives it.

    Returns:
        The model, the class's policy, and the held-out scores and labels that a threshold rests on. Write
        it to a file with `json.dump`, for `import_version` to read.

    Raises:
        InputError: There is no such version.
        StoreError: There is no store at that location.

    Example:
        >>> import llmconf
        >>> schema = {"title": "Receipt", "type": "object", "properties": {"total": {"type": "number"}}}
        >>> store = llmconf.Store(":memory:")
        >>> for total in range(12):
        ...     result = llmconf.score(schema, f"Total {total}", [f'{{"total": {total}}}'], store=store)
        ...     store.record_outcome(result.id, confirmed=["total"])
        >>> export_version(store, store.fit()[0].version)["doc_class"]
        'Receipt'
    """
    database = open_database(database, create=False)
    stored = database.calibrator(version)
    policy = database.policy(stored.doc_class)
    heldout = database.load_heldout(version)
    content = {
        "doc_class": stored.doc_class,
        "pipeline": asdict(stored.pipeline),
        "model": stored.model_json,
        "policy": policy.to_json() if policy else None,
        "report": stored.report.to_json(),
        "heldout": None if heldout is None else _heldout_to_json(heldout),
    }
    # JSON has no NaN, so each becomes null.
    content = json.loads(json.dumps(content), parse_constant=lambda _: None)
    return {"kind": _KIND, "format": FORMAT, "checksum": _checksum(content), **content}


def import_version(database: StoreLocation, path: str | PathLike[str]) -> StoredCalibrator:
    """Activate an exported calibrator as a new version.

    The class keeps its own policy, or takes the file's if it has none.

    Args:
        database: A `Store`, or its path or URL. The store is created if it is not there.
        path: A file that holds what `export_version` returned, from this release or an earlier one.

    Returns:
        The calibrator that is now active, with its `version`, `doc_class` and `threshold`.

    Raises:
        InputError: The file is not an export, or it is damaged or has been edited.
        StoreError: The file is from a newer release, or its model is damaged.

    Example:
        >>> import tempfile
        >>> import llmconf
        >>> schema = {"title": "Receipt", "type": "object", "properties": {"total": {"type": "number"}}}
        >>> with llmconf.Store(":memory:") as staging:
        ...     for total in range(12):
        ...         result = llmconf.score(schema, f"Total {total}", [f'{{"total": {total}}}'], store=staging)
        ...         staging.record_outcome(result.id, confirmed=["total"])
        ...     exported = export_version(staging, staging.fit()[0].version)
        >>> with tempfile.TemporaryDirectory() as folder, llmconf.Store(":memory:") as production:
        ...     path = Path(folder, "receipt.json")
        ...     _ = path.write_text(json.dumps(exported))
        ...     imported = import_version(production, path)
        >>> imported.doc_class, imported.version, imported.active
        ('Receipt', 1, True)
    """
    database = open_database(database)
    export = _read_export(Path(path))
    doc_class, pipeline, heldout = export.doc_class, export.pipeline, export.heldout
    policy = database.policy(doc_class)
    threshold = _threshold_after_import(database, export, policy) if policy else None
    stored = database.activate(
        doc_class, pipeline, model=export.model, threshold=threshold, report=export.report, heldout=heldout
    )
    if export.policy and not database.policy(doc_class):
        apply_policy(database, doc_class, export.policy)
    return database.calibrator(stored.version)


class _Export(NamedTuple):
    doc_class: str
    pipeline: PipelineKey
    model: Calibrator
    policy: Policy | None
    report: FitSummary
    heldout: HeldOut | None


def _read_export(path: Path) -> _Export:
    content = _read_json(path)
    damaged = InputError(f"{path.name} is damaged or has been edited; export it again")
    try:
        # The model comes first, so that one from a newer release is reported as that.
        model = Calibrator.from_json(content["model"])
        if content.pop("checksum") != _checksum(content):
            raise damaged
        heldout = _heldout_from_json(content["heldout"]) if content["heldout"] else None
        report = content["report"]
        # The checksum covers the summary and not the format, so the summary says whether it is an old one.
        if "training_keys" not in report:
            report = with_training_keys(report, heldout)
        return _Export(
            doc_class=content["doc_class"],
            pipeline=PipelineKey(**content["pipeline"]),
            model=model,
            policy=Policy.from_json(content["policy"]) if content["policy"] else None,
            report=FitSummary.from_json(report),
            heldout=heldout,
        )
    except (LookupError, TypeError, ValueError, AttributeError):
        raise damaged from None


def _read_json(path: Path) -> dict[str, Any]:
    """Check that a file is an export in a known format, and return the part that its checksum is for."""
    try:
        content = json.loads(path.read_text(encoding="utf-8-sig"))
    except (ValueError, RecursionError):
        raise InputError(f"{path.name} is damaged: it is not valid JSON; export it again") from None
    if not isinstance(content, dict) or content.pop("kind", None) != _KIND:
        raise InputError(f"{path.name} is not a calibrator from `llmconf calibrators export`")
    file_format = content.pop("format", None)
    if not isinstance(file_format, int):
        raise InputError(f"{path.name} is damaged: its format number is missing; export it again")
    if file_format > FORMAT:
        raise StoreError(
            f"{path.name} has format {file_format}, from a newer release of llmconf; "
            f"this release reads up to format {FORMAT}. Upgrade llmconf"
        )
    return content


def _checksum(content: dict[str, Any]) -> str:
    # Other JSON tools write 1.0 as 1, which must not count as an edit.
    return digest(json.loads(json.dumps(content), parse_int=float))


def _heldout_to_json(heldout: HeldOut) -> dict[str, Any]:
    return {name: values.tolist() for name, values in heldout.stored_columns().items()}


def _heldout_from_json(columns: dict[str, Any]) -> HeldOut:
    types = {"document": np.int64, "whole_key": np.int64, "whole_group": np.int64, "field": np.str_}
    types |= {"outvoted": np.bool_, "whole_outvoted": np.bool_}
    return HeldOut.from_stored_columns(
        {name: np.array(values, types.get(name, np.float64)) for name, values in columns.items()}
    )
