"""Version 2 of Azure's reply, which has lines of words and no text of the whole."""

from collections.abc import Iterator
from typing import Any

from llmconf._documents.builder import (
    TextBuilder,
    member,
    page_fractions,
    polygon_box,
    read_confidence,
    read_page_size,
)
from llmconf._documents.content import ParsedFile
from llmconf._documents.formats.phrases import Phrase, add_page, without_repeats
from llmconf.errors import InputError


def read_v2(result: Any) -> ParsedFile:
    pages = member(result, "read_results")
    builder = TextBuilder()
    for position, page in enumerate(pages, 1):
        _add_lines(builder, page, page.get("page", position))
    if not builder.words:
        _add_fields(builder, result, pages)
    # A blank page has an empty list of lines.
    if not builder.words and all(page.get("lines") is None for page in pages):
        raise InputError("the Azure result holds no text; analyze the document with includeTextDetails=true")
    return builder.finish()


def _add_lines(builder: TextBuilder, page: Any, number: int) -> None:
    size = read_page_size(page.get("width"), page.get("height"))
    for line in page.get("lines") or ():
        for word in line.get("words") or [line | {"text": text} for text in line["text"].split()]:
            phrase = _phrase(word)
            builder.add_word(phrase.text, phrase.confidence, number, page_fractions(phrase.box, size))
        builder.end_line()


def _add_fields(builder: TextBuilder, result: Any, pages: list[Any]) -> None:
    """Lay out the fields and tables, which are all the text there is without `includeTextDetails`."""
    phrases_by_page: dict[int, list[Phrase]] = {}
    for document in member(result, "document_results", ()):
        for number, phrase in _named_fields(member(document, "fields", {})):
            phrases_by_page.setdefault(number, []).append(phrase)
    for position, page in enumerate(member(result, "page_results", ()), 1):
        phrases_by_page.setdefault(page.get("page", position), []).extend(_pairs_and_cells(page))
    sizes = {page.get("page"): read_page_size(page.get("width"), page.get("height")) for page in pages}
    for number in sorted(phrases_by_page):
        add_page(builder, without_repeats(phrases_by_page[number]), number, sizes.get(number))


def _named_fields(fields: Any) -> Iterator[tuple[int, Phrase]]:
    """Yield each value with its page. The field's name stands in for its printed label."""
    for name, field in fields.items():
        if not field:
            continue
        inner = list(_named_fields(member(field, "value_object", {})))
        for item in member(field, "value_array", ()):
            inner += _named_fields({name: item})
        yield from inner
        if not inner and field.get("text"):
            yield field.get("page") or 1, _phrase(field | {"text": f"{name}: {field['text']}"})


def _pairs_and_cells(page: Any) -> Iterator[Phrase]:
    parts = [pair.get(side) for pair in member(page, "key_value_pairs", ()) for side in ("key", "value")]
    parts += [cell for table in page.get("tables") or () for cell in table["cells"]]
    for part in parts:
        # Azure makes up such a key for a value that has none.
        if part and part.get("text") and not part["text"].startswith("__Tokens__"):
            yield _phrase(part)


def _phrase(part: Any) -> Phrase:
    box = polygon_box(member(part, "bounding_box"))
    return Phrase(part["text"], read_confidence(part.get("confidence")), box)
