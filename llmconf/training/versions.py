"""List calibrator versions, roll back to one, and move one between stores as plain JSON."""

import json
from dataclasses import asdict
from datetime import UTC, datetime
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from llmconf._pipeline import PipelineKey, digest
from llmconf._thresholds.policy import Policy
from llmconf.calibration._heldout import HeldOut
from llmconf.calibration._model.calibrator import Calibrator
from llmconf.errors import InputError, StoreError
from llmconf.store._database import Database, StoreLocation, open_database
from llmconf.store._stored_calibrator import FitSummary, StoredCalibrator
from llmconf.training._policies import apply_policy, threshold_for, threshold_of

FORMAT = 1
KIND = "llmconf calibrator"


def list_versions(database: StoreLocation, doc_class: str | None = None) -> list[dict[str, Any]]:
    """Oldest first."""
    database = open_database(database, create=False)
    database.classes(doc_class)
    return [summary(stored) for stored in database.calibrators(doc_class)]


def summary(stored: StoredCalibrator) -> dict[str, Any]:
    return {
        "version": stored.version,
        "doc_class": stored.doc_class,
        "pipeline": stored.pipeline.version,
        "model": stored.pipeline.model,
        "active": stored.active,
        "created_at": datetime.fromtimestamp(stored.created_at, UTC).isoformat(timespec="seconds"),
        "documents": stored.report.documents,
        "brier": stored.report.after.brier if stored.report.after else None,
        "threshold": stored.threshold.to_json() if stored.threshold else None,
    }


def roll_back(
    database: StoreLocation, version: int | None = None, *, doc_class: str | None = None
) -> StoredCalibrator:
    """Activate a version, or the one before the class's active one, under today's policy."""
    database = open_database(database, create=False)
    stored = _previous(database, doc_class) if version is None else database.calibrator(version)
    if doc_class not in (None, stored.doc_class):
        raise InputError(f"version {version} belongs to {stored.doc_class!r}, not to {doc_class!r}")
    policy = database.policy(stored.doc_class)
    threshold = threshold_of(database, stored, policy) if policy else None
    return database.reactivate(stored.version, threshold)


def export_version(database: StoreLocation, version: int) -> dict[str, Any]:
    """The model, the policy, and the held-out scores behind a threshold. It holds no document value."""
    database = open_database(database, create=False)
    stored = database.calibrator(version)
    heldout = database.load_heldout(stored.version)
    policy = database.policy(stored.doc_class)
    content = {
        "doc_class": stored.doc_class,
        "pipeline": asdict(stored.pipeline),
        "model": stored.model_json,
        "policy": policy.to_json() if policy else None,
        "report": stored.report.to_json(),
        "heldout": heldout and {name: values.tolist() for name, values in heldout.stored_columns().items()},
    }
    # JSON has no NaN.
    content = json.loads(json.dumps(content), parse_constant=lambda _: None)
    return {"kind": KIND, "format": FORMAT, "checksum": _checksum(content), **content}


def import_version(database: StoreLocation, path: str | PathLike[str]) -> StoredCalibrator:
    """Activate an exported calibrator as a new version. The class keeps its own policy, if it has one."""
    database = open_database(database)
    name = Path(path).name
    content = _read(path, name)
    try:
        model = Calibrator.from_json(content["model"])
        doc_class, pipeline = content["doc_class"], PipelineKey(**content["pipeline"])
        policy = content["policy"] and Policy.from_json(content["policy"])
        heldout = _heldout(content["heldout"]) if content["heldout"] else None
        intact = content.pop("checksum") == _checksum(content)
    except (LookupError, TypeError, ValueError, AttributeError):
        intact = False
    if not intact:
        raise InputError(f"{name} is damaged or has been edited; export it again")
    threshold = threshold_for(database, doc_class, pipeline, heldout) if heldout else None
    stored = database.activate(
        doc_class,
        pipeline,
        model=model,
        threshold=threshold,
        report=FitSummary.from_json(content["report"]),
        heldout=heldout,
    )
    if policy and not database.policy(doc_class):
        apply_policy(database, doc_class, policy)
    return database.calibrator(stored.version)


def _previous(database: Database, doc_class: str | None) -> StoredCalibrator:
    names = database.classes(doc_class)
    if not names:
        raise InputError("the store has no documents yet")
    if len(names) > 1:
        raise InputError("name a version, or a class with --doc-class")
    active = database.active_calibrators(names[0])[:1]
    earlier = [
        stored
        for current in active
        for stored in database.calibrators(names[0])
        if stored.pipeline == current.pipeline and stored.version < current.version
    ]
    if not earlier:
        raise InputError(f"{names[0]!r} has no earlier calibrator to roll back to")
    return earlier[-1]


def _read(path: str | PathLike[str], name: str) -> dict[str, Any]:
    try:
        content = json.loads(Path(path).read_text(encoding="utf-8-sig"))
    except (ValueError, RecursionError):
        raise InputError(f"{name} is damaged: it is not valid JSON") from None
    if not isinstance(content, dict) or content.pop("kind", None) != KIND:
        raise InputError(f"{name} is not a calibrator from `llmconf calibrators export`")
    found = content.pop("format", None)
    if not isinstance(found, int):
        raise InputError(f"{name} is damaged: it names no format")
    if found > FORMAT:
        raise StoreError(
            f"{name} has format {found}, from a newer llmconf; this one reads {FORMAT}. Upgrade it"
        )
    return content


def _checksum(content: dict[str, Any]) -> str:
    # Other JSON tools write 1.0 as 1, which changes nothing.
    return digest(json.loads(json.dumps(content), parse_int=float))


def _heldout(columns: dict[str, Any]) -> HeldOut:
    types = {"document": np.int64, "whole_key": np.int64, "field": np.str_}
    return HeldOut.from_stored_columns(
        {name: np.array(values, types.get(name, np.float64)) for name, values in columns.items()}
    )
