"""`Document.reread` and `run --reread` add a reading that is evidence of its own."""

import json
from importlib.util import find_spec
from pathlib import Path
from unittest import mock

import pytest
from PIL import Image

import llmconf
from llmconf import Document
from llmconf._documents.reader import ocr
from llmconf.errors import InputError, LlmconfWarning
from llmconf.runs import run
from llmconf.runs.replay import replay
from tests.documents.pdfs import pdf, read, saved, scan, text
from tests.readings.scans import SCHEMA, invoice
from tests.signals.support import NUMBER, sample, schema

needs_ocr = pytest.mark.skipif(find_spec("rapidocr") is None, reason="needs the ocr extra")
TOTAL = schema(total=NUMBER)
PRINTED = pdf(text(30, 100, "Total 41.20", 14), page="/CropBox [0 0 240 180]")
SCAN = saved(scan(["Total 41.20"], (300, 160)), "PNG")
MISREAD = Document("Total 47.20", [(0, 5, 0.98), (6, 11, 0.9)], file=PRINTED)


def line(document):
    return document.to_json() | {"id": "a17", "samples": [sample({"total": 47.2})]}


def test_a_text_from_ocr_is_checked_against_the_text_layer():
    with mock.patch.object(ocr, "read_words", side_effect=AssertionError):
        document = MISREAD.reread()
    assert [reading.text for reading in document.readings] == ["Total 41.20"]
    assert (document.text, document.file, MISREAD.readings) == (MISREAD.text, MISREAD.file, ())


@needs_ocr
def test_a_text_layer_is_checked_against_what_the_page_shows():
    hidden = text(30, 60, "Total 47.20", 14, before="3 Tr")
    file = pdf(text(30, 100, "Paid 41.20", 14, before="0 Tr") + hidden, page="/CropBox [0 0 240 180]")
    document = read(file)
    (reading,) = document.reread().readings
    assert (document.text, reading.text) == ("Paid 41.20\nTotal 47.20", "Paid 41.20")


@needs_ocr
def test_our_own_ocr_is_done_otherwise_and_is_added_once():
    document = read(SCAN).reread()
    (reading,) = document.readings
    assert reading.text == document.text == "Total 41.20"
    assert [word.confidence for word in reading.words] != [word.confidence for word in document.words]
    with pytest.warns(LlmconfWarning, match="has already"):
        assert document.reread() == document


def test_a_blank_page_adds_no_reading():
    document = Document("Total 47.20", file=saved(Image.new("L", (200, 200), "white"), "PNG"))
    with pytest.warns(LlmconfWarning, match="no text"):
        assert document.reread().readings == ()


def test_a_document_without_a_file_cannot_be_read_again():
    with pytest.raises(InputError, match="no PDF or image"):
        Document("Total 47.20").reread()


def test_a_run_keeps_the_reading_until_the_document_is_forgotten():
    def reread_once(store):
        with mock.patch(
            "llmconf.runs._reading.second_reading", return_value=Document("Total 41.20")
        ) as reader:
            (item,) = run([line(MISREAD)], TOTAL, store, reread=True)
        assert item.result.fields["total"].reasons[0] == "a second reading has 41.20"
        assert store.get(item.result.id).document.readings[0].text == "Total 41.20"
        return reader.call_count

    with llmconf.Store(":memory:") as store:
        assert [reread_once(store), reread_once(store)] == [1, 0]
        store.forget("a17")
        assert reread_once(store) == 1


def test_a_run_goes_on_past_a_document_with_no_file_or_a_damaged_one():
    documents = [
        Document("Total 47.20"),
        Document("Total 47.20", file=PRINTED[:200]),
        MISREAD,
        Document("47.20"),
    ]
    lines = [line(document) | {"id": str(number)} for number, document in enumerate(documents)]
    messages = []
    with llmconf.Store(":memory:") as store:
        plain, damaged, reread, _ = run(lines, TOTAL, store, reread=True, on_message=messages.append)
    assert [item.result.fields["total"].signals.reading for item in (plain, reread)] == [None, 0]
    assert "cannot be read again" in damaged.problem
    assert messages == ["documents[0] has no PDF or image, so --reread skips it and any others like it"]


def test_the_command_rereads_and_a_replay_keeps_the_readings(cli):
    Path("a17.pdf").write_bytes(PRINTED)
    Path("schema.json").write_text(json.dumps(TOTAL | {"title": "Receipt"}))
    Path("docs.jsonl").write_text(json.dumps(line(MISREAD) | {"file": "a17.pdf", "truth": {"total": 41.2}}))
    ran = cli("run", "docs.jsonl", "--schema", "schema.json", "--reread", "--store", "store.db")
    assert json.loads(ran.out)["fields"]["total"]["alternatives"][0]["value"] == 41.2

    def call(document: Document):
        return llmconf.score(TOTAL, document, [sample({"total": 47.2})], **options)

    results = []
    with llmconf.Store("store.db") as store:
        options = {"store": store, "doc_class": "Receipt", "prompt_version": "new"}
        replay(store, "Receipt", call, on_line=results.append)
    assert results[0].result.fields["total"].signals.reading == 0


def test_readings_that_are_added_to_labelled_documents_reach_the_next_fit():
    invoices = [invoice(number, first_errs=0.5) for number in range(30)]
    with llmconf.Store(":memory:") as store:
        lines = [{"text": each.text, "samples": samples, "truth": truth} for each, samples, truth in invoices]
        list(run(lines, SCHEMA, store))
        assert store.fit()[0].activated
        list(run([each.to_json() | {"samples": samples} for each, samples, _ in invoices], SCHEMA, store))
        assert store.fit()[0].activated
        document, samples, truth = invoice(1000, first_errs=1)
        assert llmconf.score(SCHEMA, document, samples, store=store).data == truth
