"""Records whose values have places, with and without an original file."""

from llmconf import Document
from tests.documents import pdfs
from tests.store.records import TEXT, make_record

PRINTED = {
    "vendor": "Larkham Bakery",
    "date": "15 March 2026",
    "total": "27.80",
    "items[0].name": "Rye loaf",
    "items[0].price": "4.50",
    "items[1].name": "Seed cake",
    "items[1].price": "23.30",
}
LINES = TEXT.split("\n")
RECEIPT_PAGE = pdfs.lines(100, 700, LINES, step=20)

CARD = {"kind": {"const": "card"}, "last4": {"type": "string"}}
TRANSFER = {"kind": {"const": "transfer"}, "iban": {"type": "string"}}
PAYMENT = {
    "anyOf": [{"type": "object", "properties": each, "required": list(each)} for each in (CARD, TRANSFER)]
}
BY_CARD = {"kind": "card", "last4": "1234"}


def schema_of(**properties):
    return {"title": "Receipt", "type": "object", "properties": properties}


def span_of(words, text=TEXT):
    return text.index(words), text.index(words) + len(words)


def placed(document_id="a", document=None, **options):
    """A record of the receipt, with the span of each value."""
    document = document or Document(TEXT)
    record = make_record(document_id, text=document.text, document=document, **options)
    for path, words in PRINTED.items():
        record.result.fields[path].span = span_of(words, document.text)
    return record


def stored(database, record):
    database.save(record)
    return record.result.id


def all_but(*paths):
    """The paths to accept, so that only these are asked about."""
    return [path for path in make_record().result.fields if path not in paths]


def answers(database, extraction_id):
    """The right value of each answered path. For a list, the rows that were added."""
    outcomes = database.get_labelled(extraction_id).outcomes
    return {path: list(outcome.missing) or outcome.truth for path, outcome in outcomes.items()}


def long_pdf(pages, receipt_on):
    contents = [pdfs.text(100, 700, f"Clause {number} of the terms") for number in range(1, pages + 1)]
    contents[receipt_on - 1] = RECEIPT_PAGE
    return pdfs.pdf(*contents)
