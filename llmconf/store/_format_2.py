"""The step from format 1 to format 2.

It names its own tables and columns, because `_tables` describes only the newest format.
"""

import zlib
from typing import Any

from sqlalchemy import Connection, LargeBinary, bindparam, column, select, table

from llmconf.calibration._heldout import HeldOut
from llmconf.errors import StoreError
from llmconf.store._codec import JsonText, pack, unpack
from llmconf.store._release_wording import reason_code, warning_code
from llmconf.store._stored_calibrator import heldout_from_bytes

_PAGE_SIZE = 500
"""The results that are in memory at one time."""

_contents = table("llmconf_contents", column("extraction"), column("result", LargeBinary))
_calibrators = table(
    "llmconf_calibrators", column("version"), column("report", JsonText), column("heldout", LargeBinary)
)


def upgrade(connection: Connection) -> None:
    _add_superseded_column(connection)
    connection.exec_driver_sql("DROP INDEX llmconf_extractions_by_key")
    _add_note_codes(connection)
    _add_training_keys(connection)
    _add_files(connection)


def _add_files(connection: Connection) -> None:
    binary = "BLOB" if connection.dialect.name == "sqlite" else "BYTEA"
    columns = f"digest TEXT NOT NULL PRIMARY KEY, media_type TEXT NOT NULL, content {binary} NOT NULL"
    connection.exec_driver_sql(f"CREATE TABLE llmconf_files ({columns})")
    connection.exec_driver_sql("ALTER TABLE llmconf_contents ADD COLUMN file TEXT")
    connection.exec_driver_sql("CREATE INDEX llmconf_contents_by_file ON llmconf_contents (file)")


def _add_superseded_column(connection: Connection) -> None:
    """Format 1 marked a superseded extraction by a pending count of -1."""
    connection.exec_driver_sql(
        "ALTER TABLE llmconf_extractions ADD COLUMN superseded BOOLEAN NOT NULL DEFAULT FALSE"
    )
    connection.exec_driver_sql(
        "UPDATE llmconf_extractions SET superseded = TRUE, pending = 0 WHERE pending = -1"
    )


def _add_note_codes(connection: Connection) -> None:
    pages = select(_contents).order_by(_contents.c.extraction).limit(_PAGE_SIZE)
    update = _contents.update().where(_contents.c.extraction == bindparam("number"))
    last_number = 0
    while page := connection.execute(pages.where(_contents.c.extraction > last_number)).all():
        connection.execute(update, [{"number": number, "result": _with_codes(old)} for number, old in page])
        last_number = page[-1].extraction


def _with_codes(packed: bytes) -> bytes:
    try:
        result = unpack(packed)
    except zlib.error:
        # One damaged record must not lock away the others. Reading it fails, as it did before.
        return packed
    result["warning_codes"] = [warning_code(text) for text in result["warnings"]]
    for field in result["fields"].values():
        field["reason_codes"] = [reason_code(text) for text in field["reasons"]]
    return pack(result)


def _add_training_keys(connection: Connection) -> None:
    # They are read one at a time, since held-out scores can take megabytes.
    for version in connection.scalars(select(_calibrators.c.version)).all():
        this_version = _calibrators.c.version == version
        row = connection.execute(select(_calibrators).where(this_version)).one()
        try:
            heldout = heldout_from_bytes(row.heldout)
        except StoreError:
            # As above: the damage is reported when this version's scores are needed.
            heldout = None
        report = with_training_keys(row.report, heldout)
        connection.execute(_calibrators.update().where(this_version).values(report=report))


def with_training_keys(report: dict[str, Any], heldout: HeldOut | None) -> dict[str, Any]:
    """Upgrade the fit summary of a store or an export of format 1.

    There, `trained_on` counted the held-out documents that the model was trained on, and they came first.
    """
    upgraded = dict(report)
    count = upgraded.pop("trained_on", 0)
    keys = [] if heldout is None else heldout.document_key[:count].tolist()
    return upgraded | {"training_keys": [document_key for document_key, _ in keys]}
