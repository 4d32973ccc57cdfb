"""The part of the step to format 2 that adds the tables of named reviewers and of words to search."""

import zlib
from collections import defaultdict

from sqlalchemy import Boolean, Connection, column, select, table

from llmconf.result import Extraction
from llmconf.store._codec import AnyText, JsonText, unpack
from llmconf.store._records import Outcome
from llmconf.store._search import corrected_words, extraction_columns

_PAGE_SIZE = 500
"""The documents that are in memory at one time."""

_extractions = table("llmconf_extractions", column("number"), column("document_id", AnyText))
_contents = table("llmconf_contents", column("extraction"), column("result"), column("document"))
_outcomes = table(
    "llmconf_outcomes",
    column("extraction"),
    column("path", AnyText),
    column("correct", Boolean),
    column("truth", JsonText),
    column("source"),
    column("weight"),
    column("missing", JsonText),
)
_search = table(
    "llmconf_search",
    column("extraction"),
    column("id_words", AnyText),
    column("words", AnyText),
    column("corrected_words", AnyText),
)


def add_team_tables(connection: Connection) -> None:
    number = "INTEGER" if connection.dialect.name == "sqlite" else "BIGINT"
    connection.exec_driver_sql(
        "CREATE TABLE llmconf_reviewers (name TEXT NOT NULL PRIMARY KEY, "
        "secret_hash TEXT NOT NULL UNIQUE, added_at DOUBLE PRECISION NOT NULL)"
    )
    connection.exec_driver_sql(
        f"CREATE TABLE llmconf_search (extraction {number} NOT NULL PRIMARY KEY "
        "REFERENCES llmconf_extractions (number) ON DELETE CASCADE, "
        "id_words TEXT NOT NULL, words TEXT NOT NULL, corrected_words TEXT NOT NULL DEFAULT '')"
    )
    pages = (
        select(_extractions.c.number, _extractions.c.document_id, _contents.c.result, _contents.c.document)
        .where(_contents.c.extraction == _extractions.c.number)
        .order_by(_extractions.c.number)
        .limit(_PAGE_SIZE)
    )
    last_number = 0
    while page := connection.execute(pages.where(_extractions.c.number > last_number)).all():
        last_number = page[-1].number
        outcomes = _outcomes_between(connection, page[0].number, last_number)
        rows = [
            _words(row.document_id, row.result, row.document)
            | {"extraction": row.number, "corrected_words": corrected_words(outcomes[row.number])}
            for row in page
        ]
        connection.execute(_search.insert(), rows)


def _outcomes_between(connection: Connection, first: int, last: int) -> defaultdict[int, list[Outcome]]:
    outcomes = defaultdict(list)
    query = select(_outcomes).where(_outcomes.c.extraction.between(first, last))
    for number, *columns in connection.execute(query):
        outcomes[number].append(Outcome(*columns))
    return outcomes


def _words(document_id: str, result: bytes, document: bytes | None) -> dict[str, str]:
    try:
        data, text = Extraction.from_dict(unpack(result)).raw, unpack(document)[0] if document else ""
    except zlib.error:
        # One damaged record must not lock away the others. It is found by its id alone.
        data, text = None, ""
    return extraction_columns(document_id, data, text)
