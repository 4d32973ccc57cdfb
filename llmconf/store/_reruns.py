"""What runs need of the store: the extractions that a document gathers from being run again."""

from sqlalchemy import Connection, bindparam, select

from llmconf.store import _classes, _extractions, _tables
from llmconf.store._codec import pack
from llmconf.store._field_table import score_columns
from llmconf.store._records import LabelledDocument, PriorExtraction, Record

SUPERSEDED = -1
"""As `pending`: another extraction stands for the document. An outcome on this one brings it back."""

_row, _outcome = _tables.extractions.c, _tables.outcomes.c
_ITS_OUTCOMES = select(1).where(_outcome.extraction == _row.number)
_EARLIER = (
    select(*_row["id", "key", "pipeline", "schema"], _row.pending == SUPERSEDED)
    .add_columns(_ITS_OUTCOMES.exists(), _ITS_OUTCOMES.where(_outcome.source == "gold").exists())
    .add_columns(_row.doc_class, _row.text_digest)
    # By id alone, so that no planner prefers the index of the class and scans it.
    .where(_row.document_id == bindparam("document_id"))
    .order_by(_row.number.desc())
)


def prior_extractions(
    connection: Connection, doc_class: str, document_id: str, text_digest: str | None
) -> list[PriorExtraction]:
    rows = connection.execute(_EARLIER, {"document_id": document_id}).all()
    return [PriorExtraction(*row[:-2]) for row in rows if row[-2:] == (doc_class, text_digest)]


def labelled_documents(connection: Connection, doc_class: str) -> list[LabelledDocument]:
    query = select(*_row["id", "document_id", "text_digest"]).order_by(_row.created_at, _row.number)
    query = query.where(_row.doc_class == doc_class, _ITS_OUTCOMES.where(_outcome.weight > 0).exists())
    return list({row[1:]: LabelledDocument(*row) for row in connection.execute(query)}.values())


def extraction_ids(connection: Connection, doc_class: str, pipeline_version: str) -> list[str]:
    query = select(_row.id).where(_row.doc_class == doc_class, _row.pipeline == pipeline_version)
    return list(connection.scalars(query.order_by(_row.number)))


def set_pending(connection: Connection, extraction_id: str, pending: int) -> None:
    query = _tables.extractions.update().where(_row.id == extraction_id)
    connection.execute(query.values(pending=pending))


def update_record(connection: Connection, record: Record) -> None:
    result = record.result
    row = score_columns(result) | {"document_id": result.document_id, "pipeline": record.pipeline.version}
    _classes.register(connection, result.doc_class, record.pipeline)
    number, _ = _extractions.locate(connection, result.id)
    connection.execute(_tables.extractions.update().where(_row.number == number).values(row))
    contents = _tables.contents.update().where(_tables.contents.c.extraction == number)
    connection.execute(contents.values(result=pack(result.to_dict())))
