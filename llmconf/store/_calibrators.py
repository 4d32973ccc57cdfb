"""Versions of a class's calibrators, each with its threshold, and the policy that the thresholds serve."""

import time
from collections.abc import Mapping
from typing import Any

from sqlalchemy import ColumnElement, Connection, select

from llmconf._pipeline import PipelineKey
from llmconf._thresholds.policy import Policy, Threshold
from llmconf.calibration._heldout import HeldOut
from llmconf.calibration._model.calibrator import Calibrator
from llmconf.errors import InputError
from llmconf.store import _classes, _tables
from llmconf.store._stored_calibrator import FitSummary, StoredCalibrator

_row, _pipeline = _tables.calibrators.c, _tables.pipelines.c
_STORED = select(
    _row.version,
    _row.doc_class,
    _pipeline.parts,
    _row.model,
    _row.threshold,
    _row.report,
    _row.created_at,
    _row.activated,
).join(_tables.pipelines, (_pipeline.doc_class == _row.doc_class) & (_pipeline.version == _row.pipeline))


def _read(connection: Connection, order: Any, *where: ColumnElement[bool]) -> list[StoredCalibrator]:
    rows = connection.execute(_STORED.where(*where).order_by(order))
    return [
        StoredCalibrator(
            version,
            name,
            PipelineKey(**parts),
            model,
            Threshold.from_json(threshold) if threshold else None,
            FitSummary.from_json(report),
            made,
            turn is not None,
        )
        for version, name, parts, model, threshold, report, made, turn in rows
    ]


def active(connection: Connection, doc_class: str) -> list[StoredCalibrator]:
    return _read(connection, _row.activated.desc(), _row.doc_class == doc_class, _row.activated.is_not(None))


def every(connection: Connection, doc_class: str | None) -> list[StoredCalibrator]:
    return _read(connection, _row.version, *([] if doc_class is None else [_row.doc_class == doc_class]))


def one(connection: Connection, version: int) -> StoredCalibrator:
    if 0 < version < 2**31 and (found := _read(connection, _row.version, _row.version == version)):
        return found[0]
    raise InputError(f"the store has no calibrator version {version}")


def heldout(connection: Connection, version: int) -> HeldOut | None:
    packed: bytes | None = connection.scalar(select(_row.heldout).where(_row.version == version))
    return HeldOut.from_bytes(packed) if packed else None


def _make_way(connection: Connection, doc_class: str, pipeline: PipelineKey) -> int:
    """Retire the pipeline's active version, and give the `activated` of its successor."""
    turn = _classes.advance(connection, doc_class, calibrators=1).calibrators
    rivals = (_row.doc_class == doc_class, _row.pipeline == pipeline.version, _row.activated.is_not(None))
    connection.execute(_tables.calibrators.update().where(*rivals).values(activated=None))
    return turn


def _fit_columns(threshold: Threshold | None, report: FitSummary, heldout: HeldOut | None) -> dict[str, Any]:
    return {
        "threshold": threshold.to_json() if threshold else None,
        "report": report.to_json(),
        "heldout": heldout.to_bytes() if heldout else None,
    }


def activate(
    connection: Connection,
    doc_class: str,
    pipeline: PipelineKey,
    model: Calibrator,
    threshold: Threshold | None,
    report: FitSummary,
    heldout: HeldOut | None,
) -> StoredCalibrator:
    _classes.register(connection, doc_class, pipeline)
    insert = _tables.calibrators.insert().values(
        doc_class=doc_class,
        pipeline=pipeline.version,
        created_at=time.time(),
        activated=_make_way(connection, doc_class, pipeline),
        model=model.to_json(),
        **_fit_columns(threshold, report, heldout),
    )
    return one(connection, connection.execute(insert.returning(_row.version)).scalar_one())


def reactivate(connection: Connection, version: int, threshold: Threshold | None) -> StoredCalibrator:
    old = one(connection, version)
    changes: dict[str, Any] = {"activated": _make_way(connection, old.doc_class, old.pipeline)}
    if threshold is not None:
        changes["threshold"] = threshold.to_json()
    connection.execute(_tables.calibrators.update().where(_row.version == version).values(changes))
    return one(connection, version)


def renew(
    connection: Connection, version: int, threshold: Threshold | None, report: FitSummary, heldout: HeldOut
) -> None:
    _classes.advance(connection, one(connection, version).doc_class, calibrators=1)
    connection.execute(
        _tables.calibrators.update()
        .where(_row.version == version)
        .values(_fit_columns(threshold, report, heldout))
    )


def policy(connection: Connection, doc_class: str) -> Policy | None:
    query = select(_tables.classes.c.policy).where(_tables.classes.c.doc_class == doc_class)
    found: dict[str, Any] | None = connection.scalar(query)
    return Policy.from_json(found) if found else None


def set_policy(
    connection: Connection,
    doc_class: str,
    policy: Policy | None,
    thresholds: Mapping[int, Threshold],
) -> None:
    _classes.register(connection, doc_class)
    _classes.advance(connection, doc_class, calibrators=1)
    connection.execute(
        _tables.classes.update()
        .where(_tables.classes.c.doc_class == doc_class)
        .values(policy=policy.to_json() if policy else None)
    )
    of_class = _tables.calibrators.update().where(_row.doc_class == doc_class)
    # A threshold of the old policy must not come back with a roll-back.
    connection.execute(of_class.values(threshold=None))
    for version, threshold in thresholds.items():
        if not connection.execute(
            of_class.where(_row.version == version).values(threshold=threshold.to_json())
        ).rowcount:
            raise InputError(f"class {doc_class!r} has no calibrator version {version}")
