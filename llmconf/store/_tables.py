"""The tables of the newest format. A change here needs a step in `_migrations`."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    false,
    literal_column,
    text,
)

from llmconf.store._codec import AnyText, JsonText, PackedJson

metadata = MetaData()

# SQLite numbers rows itself only in a column that is declared INTEGER.
_Serial = BigInteger().with_variant(Integer, "sqlite")

LARGEST_NUMBER = 2**63 - 1
"""The largest row number or version that either database can hold."""


def _required(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, nullable=False)


def _counter(name: str) -> Column[int]:
    return Column(name, BigInteger, nullable=False, server_default="0")


def _extraction_key() -> Column[int]:
    reference = ForeignKey("llmconf_extractions.number", ondelete="CASCADE")
    return Column("extraction", _Serial, reference, primary_key=True, autoincrement=False)


def _hash_index(table: str, column: str) -> Index:
    # A hash index takes a value of any length; PostgreSQL's B-tree stops at 2,700 bytes.
    return Index(f"llmconf_{table}_by_{column}", column, postgresql_using="hash")


migrations = Table(
    "llmconf_migrations",
    metadata,
    Column("format", Integer, primary_key=True, autoincrement=False),
    _required("applied_at", Double),
)

classes = Table(
    "llmconf_classes",
    metadata,
    Column("doc_class", AnyText, primary_key=True),
    _counter("calibrators"),
    _counter("outcomes"),
    _counter("removals"),
    Column("policy", JsonText),
)

schemas = Table(
    "llmconf_schemas",
    metadata,
    Column("digest", Text, primary_key=True),
    _required("json", JsonText),
)

pipelines = Table(
    "llmconf_pipelines",
    metadata,
    Column("doc_class", AnyText, primary_key=True),
    Column("version", Text, primary_key=True),
    _required("parts", JsonText),
)

extractions = Table(
    "llmconf_extractions",
    metadata,
    Column("number", _Serial, primary_key=True),
    Column("id", AnyText, nullable=False, unique=True),
    _required("document_id", AnyText),
    _required("doc_class", AnyText),
    _required("pipeline", Text),
    _required("schema", Text),
    Column("calibrator", BigInteger),
    Column("key", AnyText),
    Column("text_digest", Text),
    _required("created_at", Double),
    _required("pending", Integer),
    _required("fields", AnyText),
    _required("scores", LargeBinary),
    # True where the monitor and the report count another extraction of the document instead.
    Column("superseded", Boolean, nullable=False, server_default=false()),
    # The repeats of an extraction share this digest. All but one are replaced, and have nothing pending.
    _required("repeat_key", Text),
    Column("replaced", Boolean, nullable=False, server_default=false()),
    # Set while a current extraction with nothing pending is kept out of the feed. See `_provisional`.
    Column("provisional_until", Double),
    _hash_index("extractions", "document_id"),
    Index("llmconf_extractions_by_time", "doc_class", "created_at"),
    Index("llmconf_extractions_by_pipeline", "doc_class", "pipeline", "created_at"),
    sqlite_autoincrement=True,
)
# The 0 is written into the SQL, so that a planner can see that the partial index fits the query.
waiting = extractions.c.pending > literal_column("0")
_queue_columns = extractions.c["number", "doc_class", "pending"]
Index("llmconf_queue", *_queue_columns, sqlite_where=waiting, postgresql_where=waiting)
# This is literal SQL, because SQLite uses a partial index only if a query spells the condition the same way.
current = text("NOT replaced")
Index(
    "llmconf_current", extractions.c.repeat_key, unique=True, sqlite_where=current, postgresql_where=current
)
provisional = extractions.c.provisional_until.is_not(None)
Index(
    "llmconf_provisional",
    extractions.c.provisional_until,
    sqlite_where=provisional,
    postgresql_where=provisional,
)

finished = Table(
    "llmconf_finished",
    metadata,
    Column("position", _Serial, primary_key=True),
    Column(
        "extraction",
        _Serial,
        ForeignKey("llmconf_extractions.number", ondelete="CASCADE"),
        nullable=False,
        unique=True,
    ),
    _required("doc_class", AnyText),
    _required("finished_at", Double),
    Index("llmconf_finished_by_class", "doc_class", "position"),
    sqlite_autoincrement=True,
)

files = Table(
    "llmconf_files",
    metadata,
    Column("digest", Text, primary_key=True),
    _required("media_type", Text),
    _required("content", LargeBinary),
)

# These are kept apart from `extractions`, so that a scan of a million scores reads no document.
contents = Table(
    "llmconf_contents",
    metadata,
    _extraction_key(),
    _required("result", PackedJson),
    _required("extras", PackedJson),
    Column("document", PackedJson),
    _required("samples", PackedJson),
    Column("file", Text),
    Index("llmconf_contents_by_file", "file"),
)

outcomes = Table(
    "llmconf_outcomes",
    metadata,
    _extraction_key(),
    Column("position", Integer, primary_key=True, autoincrement=False),
    _required("doc_class", AnyText),
    _required("seq", BigInteger),
    _required("path", AnyText),
    _required("leaf", Boolean),
    _required("correct", Boolean),
    _required("source", Text),
    _required("weight", Double),
    _required("recorded_at", Double),
    Column("value", JsonText),
    Column("truth", JsonText),
    Column("missing", JsonText),
    Column("reviewer", AnyText),
    Column("shape", JsonText),
    Index("llmconf_outcomes_by_seq", "doc_class", "seq"),
)

reviewed = Table(
    "llmconf_reviewed",
    metadata,
    _extraction_key(),
    _required("doc_class", AnyText),
    _required("seq", BigInteger),
    _required("leaves", Integer),
    Column("fingerprint", PackedJson),
    Index("llmconf_reviewed_by_seq", "doc_class", "seq"),
)

search = Table(
    "llmconf_search",
    metadata,
    _extraction_key(),
    _required("id_words", AnyText),
    _required("words", AnyText),
    Column("corrected_words", AnyText, nullable=False, server_default=""),
)

review_steps = Table(
    "llmconf_review_steps",
    metadata,
    _extraction_key(),
    Column("id", Text, primary_key=True),
    _required("created_at", Double),
    _required("path", AnyText),
    _required("changes", PackedJson),
)

reviewers = Table(
    "llmconf_reviewers",
    metadata,
    Column("name", AnyText, primary_key=True),
    Column("secret_hash", Text, nullable=False, unique=True),
    _required("added_at", Double),
)

truths = Table("llmconf_truths", metadata, _extraction_key(), _required("truth", PackedJson))

calibrators = Table(
    "llmconf_calibrators",
    metadata,
    Column("version", _Serial, primary_key=True),
    _required("doc_class", AnyText),
    _required("pipeline", Text),
    _required("created_at", Double),
    # The class's `calibrators` counter at activation. NULL while another version is active.
    Column("activated", BigInteger),
    Column("threshold", JsonText),
    _required("model", JsonText),
    _required("report", JsonText),
    Column("heldout", LargeBinary),
    sqlite_autoincrement=True,
)

replies = Table(
    "llmconf_replies",
    metadata,
    Column("number", _Serial, primary_key=True),
    _required("key", AnyText),
    _required("document_id", AnyText),
    _required("created_at", Double),
    _required("payload", PackedJson),
    _hash_index("replies", "key"),
)

batches = Table(
    "llmconf_batches",
    metadata,
    Column("id", AnyText, primary_key=True),
    _required("created_at", Double),
    _required("payload", PackedJson),
)

claims = Table(
    "llmconf_claims",
    metadata,
    Column("reviewer", AnyText, primary_key=True),
    _required("document_id", AnyText),
    _required("expires_at", Double),
)

routing_changes = Table(
    "llmconf_routing_changes",
    metadata,
    Column("number", _Serial, primary_key=True),
    _required("doc_class", AnyText),
    _required("pipeline", Text),
    _required("created_at", Double),
    _required("cause", Text),
    _required("automated", Double),
    _required("audit_rate", Double),
    Column("cutoff", Double),
    _required("reason", AnyText),
)

# One row for each extraction that has an answer on a field which reached its cutoff.
audits = Table(
    "llmconf_audits",
    metadata,
    _extraction_key(),
    _required("doc_class", AnyText),
    _required("pipeline", Text),
    _required("routed_at", Double),
    _required("counts", JsonText),
    Index("llmconf_audits_by_time", "doc_class", "pipeline", "routed_at"),
)

# One row for each quarter of an hour, class and model. `period` counts quarters of an hour since 1970.
spend = Table(
    "llmconf_spend",
    metadata,
    Column("period", BigInteger, primary_key=True, autoincrement=False),
    Column("doc_class", AnyText, primary_key=True),
    Column("model", AnyText, primary_key=True),
    _required("requests", BigInteger),
    _required("unpriced_requests", BigInteger),
    _required("input_tokens", BigInteger),
    _required("cached_tokens", BigInteger),
    _required("output_tokens", BigInteger),
    _required("cost", Double),
)
