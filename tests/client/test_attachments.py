"""Calls that attach a PDF or an image, and `extract` on files."""

import base64
import io
import json
import threading
from pathlib import Path

import pytest
from PIL import Image, ImageDraw, ImageFont

import llmconf
from llmconf import Document, InputError
from llmconf._client import joined_files
from llmconf._documents.original import OriginalFile
from llmconf._documents.sending import page_count
from llmconf._pipeline import digest
from tests.client.support import CHAT, MESSAGES, RIGHT, TEXT, Invoice, codes, user, ways


def pdf(text=TEXT):
    """A PDF of one page, with these lines as its text layer."""
    lines = " ".join(f"({line}) Tj 0 -20 Td" for line in text.splitlines())
    stream = f"BT /F 12 Tf 72 700 Td {lines} ET"
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        "<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Contents 4 0 R/Resources<</Font<</F 5 0 R>>>>>>",
        f"<</Length {len(stream)}>>\nstream\n{stream}\nendstream",
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
    ]
    body = "".join(f"{number} 0 obj\n{part}\nendobj\n" for number, part in enumerate(objects, 1))
    return OriginalFile.from_bytes(f"%PDF-1.4\n{body}trailer\n<</Root 1 0 R>>\n%%EOF".encode())


def png(text=TEXT):
    image, stream = Image.new("RGB", (600, 200), "white"), io.BytesIO()
    ImageDraw.Draw(image).text((30, 30), text, "black", ImageFont.load_default(40), spacing=20)
    image.save(stream, "PNG")
    return OriginalFile.from_bytes(stream.getvalue())


def content(way, *files, words="Extract the invoice."):
    text_type = "input_text" if way.name == "responses" else "text"
    return [{"type": text_type, "text": words}, *map(way.api.attachment, files)]


def attach(way, client, *files, prompt="Extract the invoice.", **options):
    return way.parse(client, words=content(way, *files, words=prompt), **options).extraction


def grounding(result):
    return result.fields["total"].signals.grounding


@ways()
@pytest.mark.parametrize("n_samples", [5, "auto"])
def test_an_attached_pdf_is_the_document(way, n_samples, llmconf_store):
    result = attach(way, way.wrap(RIGHT, store=llmconf_store, n_samples=n_samples)[0], pdf())
    assert (result.text, grounding(result), result.warnings) == (TEXT, 1, [])
    assert result.document_id == digest([way.api.attachment(pdf())])
    record = llmconf_store.get(result.id)
    assert record.pipeline.prompt is not None
    assert {sample.prompt for sample in record.samples} == {record.pipeline.prompt}


@ways()
def test_the_reading_and_the_requests_overlap_off_the_callers_thread(way, monkeypatch):
    both, threads = threading.Barrier(2, timeout=30), []

    def read(file):
        threads.append(threading.current_thread())
        both.wait()
        return Document(TEXT, file=file)

    def server(body):
        both.wait()
        return RIGHT

    monkeypatch.setattr(joined_files, "read_original", read)
    assert grounding(attach(way, way.wrap(server, n_samples=1)[0], pdf())) == 1
    assert threading.main_thread() not in threads


def test_several_files_are_the_pages_of_one_document():
    pytest.importorskip("rapidocr")
    document = joined_files.read_as_one([pdf("Larkham Bakery"), png("Total 27.80")])
    assert [document.text[page.start : page.end] for page in document.pages] == TEXT.splitlines()
    assert ([page.number for page in document.pages], page_count(document.file)) == ([1, 2], 2)


@pytest.mark.parametrize("is_open", [False, True])
def test_anthropics_sdk_also_takes_a_path_or_an_open_file(is_open, tmp_path):
    path = tmp_path / "a17.pdf"
    path.write_bytes(pdf().content)
    source = {
        "type": "base64",
        "media_type": "application/pdf",
        "data": io.BytesIO(pdf().content) if is_open else path,
    }
    client, fake = MESSAGES.wrap(RIGHT)
    assert MESSAGES.parse(client, words=[{"type": "document", "source": source}]).extraction.text == TEXT
    assert [body["messages"][0]["content"] for body in fake.requests] == [
        [MESSAGES.api.attachment(pdf())]
    ] * 5


def test_pages_may_come_one_to_a_message():
    pages = [user([CHAT.api.attachment(pdf(line))])[0] for line in TEXT.splitlines()]
    result = CHAT.parse(CHAT.wrap(RIGHT)[0], messages=[*pages, *user("Extract it.")]).extraction
    assert result.text == "Larkham Bakery\n\nTotal 27.80"


def test_an_example_is_a_part_of_the_prompt_and_not_of_the_document():
    client, _ = CHAT.wrap(RIGHT)

    def call(example, document):
        answer = {"role": "assistant", "content": "{}"}
        messages = [*user(content(CHAT, pdf(example))), answer, *user(content(CHAT, pdf(document)))]
        return CHAT.parse(client, messages=messages).extraction

    first = call("Tarn and Fell, total 9.10", TEXT)
    assert first.text == TEXT
    assert first.calibration == call("Tarn and Fell, total 9.10", "Another shop, total 4.00").calibration
    assert first.calibration != call("Another example, total 1.00", TEXT).calibration


def test_a_prompt_edit_and_the_text_signals_each_make_a_pipeline():
    client, _ = CHAT.wrap(RIGHT)
    damaged = OriginalFile(b"%PDF-1.4 and nothing more", "application/pdf")
    results = [
        attach(CHAT, client, pdf()),
        attach(CHAT, client, pdf(), prompt="Read it."),
        attach(CHAT, client, pdf(), prompt_version="v1"),
        attach(CHAT, client, damaged, prompt_version="v1"),
    ]
    assert len({result.calibration.pipeline for result in results}) == 4
    assert results[3].calibration == CHAT.parse(client, prompt_version="v1").extraction.calibration


@pytest.mark.parametrize(
    ("part", "cause"),
    [
        ({"type": "image_url", "image_url": {"url": "https://pages.test/a.png"}}, "fetches nothing"),
        ({"type": "file", "file": {"file_id": "file-1"}}, "fetches nothing"),
        ({"type": "file", "file": {"file_data": "data:application/pdf;base64,A"}}, "base64"),
        ({"type": "file", "file": {"file_data": base64.b64encode(b"%PDF-1.4 x").decode()}}, "damaged"),
    ],
)
def test_a_call_works_without_an_attachment_that_cannot_be_read(part, cause):
    result = CHAT.parse(CHAT.wrap(RIGHT)[0], words=[*content(CHAT, pdf()), part]).extraction
    assert (result.raw, grounding(result), codes(result)) == (RIGHT, None, ["attachment_not_read"])
    assert cause in result.warnings[0]


def test_a_fault_of_the_reader_neither_fails_the_call_nor_quotes_the_file(monkeypatch):
    def read(file):
        raise RuntimeError(TEXT)

    monkeypatch.setattr(joined_files, "read_original", read)
    [warning] = attach(CHAT, CHAT.wrap(RIGHT)[0], pdf()).warnings
    assert "RuntimeError" in warning and "Larkham" not in warning


def test_the_reading_is_not_waited_for_past_the_timeout(monkeypatch):
    client, release = CHAT.wrap(RIGHT)[0], threading.Event()
    CHAT.parse(client)
    monkeypatch.setattr(joined_files, "read_original", lambda file: release.wait(30))
    result = attach(CHAT, client, pdf(), timeout=1)
    release.set()
    assert "timeout" in result.warnings[0]


@pytest.mark.parametrize("document", [None, "My own reading: total 27.80"])
def test_the_record_has_the_attached_file(document, llmconf_store, monkeypatch):
    saved = []
    monkeypatch.setattr("llmconf.store._database.Database.save", lambda self, record: saved.append(record))
    attach(CHAT, CHAT.wrap(RIGHT, store=llmconf_store)[0], pdf(), document=document)
    assert (saved[0].document.text, saved[0].document.file) == (document or TEXT, pdf())


@ways()
def test_extract_sends_a_files_text_or_its_pages(way, tmp_path):
    path = tmp_path / "a17.pdf"
    path.write_bytes(pdf().content)
    client, fake = way.wrap(RIGHT, n_samples=1)
    as_text = way.extract(client, words=path)
    as_pages = [way.extract(client, words=given, send="pages") for given in (path, Document.from_file(path))]
    assert ["Larkham" in json.dumps(body) for body in fake.requests] == [True, False, False]
    assert fake.requests[1] == fake.requests[2] and "send" not in fake.requests[1]
    assert fake.requests[1][way.api.prompt_keys[-1]][-1]["content"] == [way.api.attachment(pdf())]
    assert as_text.calibration == way.extract(client).calibration != as_pages[0].calibration
    assert as_pages[0].calibration == as_pages[1].calibration
    assert {(result.document_id, grounding(result)) for result in as_pages} == {(as_text.document_id, 1)}


def test_pages_without_text_are_a_pipeline_of_their_own():
    client, _ = CHAT.wrap(RIGHT)
    results = [CHAT.extract(client, words=Document(text, file=png()), send="pages") for text in ("", TEXT)]
    assert results[0].calibration != results[1].calibration


def test_the_estimate_of_tokens_goes_by_pages():
    client, _ = CHAT.wrap(RIGHT)
    documents = [joined_files.read_as_one([pdf()] * pages) for pages in (1, 10)]
    one, ten = (
        client.plan(Invoice, each, model="m", send="pages").request.input_tokens for each in documents
    )
    assert 3000 < one < 3600 and ten == one + 9 * 3000


@pytest.mark.parametrize(
    ("document", "send", "message"),
    [
        (TEXT, "pages", "needs the Path"),
        (TEXT, "images", "send must be"),
        (Path("missing.pdf"), "pages", "missing.pdf"),
        (Path("missing.pdf"), "text", "missing.pdf"),
    ],
)
def test_bad_input_is_refused_before_any_request(document, send, message):
    client, fake = CHAT.wrap(RIGHT)
    with pytest.raises(InputError, match=message):
        CHAT.extract(client, words=document, send=send)
    assert fake.requests == []


@pytest.mark.parametrize(
    "name",
    ["a17.pdf", "scans/a17.PNG\n", r"C:\My scans\a 17.tiff", "~/März 3.jpg", "Müller.txt", "s3://b/a.pdf"],
)
def test_a_files_name_is_not_taken_for_the_text(name):
    client, fake = CHAT.wrap(RIGHT)
    for call in (
        lambda: CHAT.extract(client, words=name),
        lambda: CHAT.parse(client, document=name),
        lambda: llmconf.score(Invoice, name, [json.dumps(RIGHT)]),
    ):
        with pytest.raises(InputError, match="from_file"):
            call()
    assert fake.requests == []
    assert CHAT.parse(client, words=name).extraction.text == name
    assert CHAT.extract(client, words=Document(name)).text == name


def test_a_name_with_spaces_is_refused_if_the_file_exists(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("March invoice.pdf").touch()
    with pytest.raises(InputError, match="from_file"):
        llmconf.score(Invoice, "March invoice.pdf", [json.dumps(RIGHT)])


@pytest.mark.parametrize(
    "text", ["See scans/a17.pdf", "a17.pdf is due", "请查看附件a17.pdf", "Paid\na17.pdf", "27.80"]
)
def test_a_text_may_mention_a_file(text):
    assert llmconf.score(Invoice, text, [json.dumps(RIGHT)]).text == text


def test_every_reading_has_the_limit_on_length(monkeypatch):
    monkeypatch.setattr("llmconf.limits.MAX_CHARACTERS", 50)
    with pytest.raises(llmconf.LimitError, match=r"readings\[0\]"):
        llmconf.score(Invoice, Document(TEXT, readings=[Document(TEXT * 2)]), [json.dumps(RIGHT)])
