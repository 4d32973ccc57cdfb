"""The page images and their words' boxes, as the server sends them."""

import io

import numpy as np
import pytest
from PIL import Image

from llmconf import Document
from llmconf._documents.reader import pdf
from llmconf._review.pages.rendering import render_page
from llmconf._spreadsheets import Conventions
from llmconf.store import _files
from tests.documents import pdfs
from tests.review.documents import LINES, RECEIPT_PAGE, long_pdf, placed, stored
from tests.review.tabs import Tab
from tests.store.records import TEXT, saved

server = pytest.importorskip("llmconf._review.server")

PDF = pdfs.pdf(RECEIPT_PAGE)


@pytest.fixture(scope="module")
def receipt():
    return pdfs.read(PDF)


@pytest.fixture(scope="module")
def scan(receipt):
    return render_page(receipt.file, 1).image.resize((900, 1200))


class Shown:
    """A stored document, as the page is sent it."""

    def __init__(self, database, document):
        self.id, self.text = stored(database, placed(document=document)), document.text
        self.client = server.create_app(database, None, Conventions(), "token").test_client()
        self.client.environ_base["HTTP_X_TOKEN"] = "token"
        self.tab = Tab(lambda path, body: self.client.post(path, json=body).json)

    def get(self, name):
        return self.client.get(f"/pages/{self.id}/{name}")

    def boxes(self, number=1, query=""):
        words = self.get(f"{number}.json{query}").json["words"]
        return {self.text[start:end]: box for start, end, *box in words}

    def image(self, number=1, query=""):
        reply = self.get(f"{number}.jpg{query}")
        assert reply.mimetype == "image/jpeg"
        return Image.open(io.BytesIO(reply.data)).convert("L")

    def assert_boxes_hold_the_print(self, number=1, query=""):
        dark = np.asarray(self.image(number, query)) < 128
        height, width = dark.shape
        boxes = self.boxes(number, query)
        assert list(boxes) == TEXT.split()
        for box in boxes.values():
            left, top, right, bottom = (np.array(box) * (width, height, width, height)).round().astype(int)
            assert dark[top:bottom, left:right].any()
            dark[top - 2 : bottom + 2, left - 2 : right + 2] = False
        assert not dark.any()

    def assert_reads_upright(self, number=1):
        boxes = self.boxes(number)
        assert boxes["Larkham"][2] < boxes["Bakery"][0] and boxes["Larkham"][3] < boxes["Total"][1]
        self.assert_boxes_hold_the_print(number)


def with_boxes(document, file, move=lambda box: box, page=1):
    words = [word._replace(box=move(word.box), page=page) for word in document.words]
    return Document(document.text, words, file=file)


def times(width, height):
    return lambda box: tuple(np.array(box) * (width, height, width, height))


@pytest.mark.parametrize(
    "page", ["", "/Rotate 90", "/Rotate 180", "/Rotate 270", "/CropBox [50 400 400 780]"]
)
def test_a_pdf_page_is_shown_upright_with_its_boxes(tmp_db, page):
    Shown(tmp_db, pdfs.read(pdfs.pdf(RECEIPT_PAGE, page=page))).assert_reads_upright()


def test_the_boxes_turn_with_the_page(tmp_db, receipt):
    shown = Shown(tmp_db, receipt)
    shown.assert_boxes_hold_the_print(query="?turns=1")
    assert shown.image(query="?turns=1").size == shown.image().size[::-1]


def test_a_photo_is_turned_as_its_exif_says(tmp_db, receipt, scan):
    photo = pdfs.saved(scan.rotate(90, expand=True), "JPEG", exif=pdfs.exif(6))
    Shown(tmp_db, with_boxes(receipt, photo)).assert_reads_upright()


def test_each_page_of_a_tiff_is_shown(tmp_db, receipt, scan):
    tiff = pdfs.saved(Image.new("RGB", (40, 30), "white"), "TIFF", save_all=True, append_images=[scan])
    shown = Shown(tmp_db, with_boxes(receipt, tiff, page=2))
    shown.assert_reads_upright(2)
    assert shown.get("1.json").json == {"size": [40, 30], "pageCount": 2, "words": []}
    assert shown.get("3.jpg").json == {"error": "the file has no page 3; its last page is 2"}


def test_what_was_filled_in_on_a_form_is_drawn(tmp_db):
    field = (
        "/Subtype /Widget /FT /Tx /T (name) /V (Mrs Quill) /DA (/Helv 20 Tf 0 g) /F 4 /Rect [100 100 300 140]"
    )
    form = pdfs.pdf(RECEIPT_PAGE, annotations=[field], catalog="/AcroForm << /Fields [FIELDS] >>")
    image = Shown(tmp_db, pdfs.read(form)).image()
    assert np.asarray(image)[image.height // 2 :].min() < 128


@pytest.mark.parametrize("size", [(900, 1200), (1800, 2400), (1000, 1000)])
def test_an_images_boxes_may_be_in_pixels_or_thousandths(tmp_db, receipt, scan, size):
    Shown(tmp_db, with_boxes(receipt, pdfs.saved(scan, "PNG"), times(*size), None)).assert_reads_upright()


@pytest.mark.parametrize(
    "move",
    [
        times(600, 800),
        times(600 / 72, 800 / 72),
        times(2500, 10000 / 3),
        lambda box: (600 * box[0], 800 * (1 - box[3]), 600 * box[2], 800 * (1 - box[1])),
    ],
    ids=["points", "inches", "300 dpi", "points from the bottom"],
)
def test_a_scanned_pdfs_boxes_may_be_in_any_usual_unit(tmp_db, receipt, scan, move):
    scanned = pdfs.pdf(pdfs.picture(), image=scan)
    Shown(tmp_db, with_boxes(receipt, scanned, move)).assert_reads_upright()


def test_boxes_in_an_unknown_unit_are_not_drawn_in_the_wrong_place(tmp_db, receipt, scan):
    shown = Shown(tmp_db, with_boxes(receipt, pdfs.saved(scan, "PNG"), times(1700, 5000)))
    assert (shown.boxes(), shown.image().size) == ({}, scan.size)


def test_a_lines_box_is_shared_out_among_its_words(tmp_db, receipt):
    lines = []
    for line in LINES:
        start, end = TEXT.index(line), TEXT.index(line) + len(line)
        boxes = [word.box for word in receipt.words if start <= word.start < end]
        lines.append((start, end, None, 1, (*boxes[0][:2], *boxes[-1][2:])))
    Shown(tmp_db, Document(TEXT, lines, file=PDF)).assert_reads_upright()


def test_a_text_without_boxes_borrows_those_of_another_reading(tmp_db, receipt, scan):
    misread = TEXT.replace("Total", "Tota1")
    reading = Document(misread, receipt.words)
    Shown(tmp_db, Document(TEXT, file=pdfs.saved(scan, "PNG"), readings=[reading])).assert_reads_upright()


def test_a_text_without_boxes_borrows_the_pages_and_boxes_of_its_pdf(tmp_db):
    text = f"Clause 1 of the terms\n{TEXT}\nClause 3 of the terms"
    shown = Shown(tmp_db, Document(text, file=long_pdf(3, receipt_on=2)))
    assert shown.tab.next()["document"]["pageStarts"] == [[0, 1], [22, 2], [text.index("Clause 3"), 3]]
    shown.assert_reads_upright(2)


def test_form_feeds_tell_the_pages_of_a_text_without_boxes(tmp_db, scan):
    shown = Shown(tmp_db, Document(f"Terms\f{TEXT}", file=pdfs.saved(scan, "PNG")))
    assert shown.tab.next()["document"]["pageStarts"] == [[0, 1], [6, 2]]
    assert shown.boxes() == {}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (PDF[:400], "damaged"),
        (b"\x89PNG and no more", "damaged"),
        (pdfs.encrypted_pdf(RECEIPT_PAGE, b"x"), "encrypted"),
    ],
    ids=["pdf", "png", "password"],
)
def test_a_file_that_cannot_be_read_leaves_the_document_open_to_answers(tmp_db, content, cause):
    shown = Shown(tmp_db, Document(TEXT, file=content))
    assert shown.tab.next()["document"]["text"] == TEXT
    assert cause in shown.get("1.json").json["error"]
    assert shown.tab.act("confirm", "total")["changed"]


def test_a_document_without_a_file_has_no_pages(tmp_db):
    shown = Shown(tmp_db, Document(TEXT))
    assert shown.tab.next()["document"]["pageStarts"] is None
    assert "no original file" in shown.get("1.jpg").json["error"]


def test_a_page_needs_the_sign_in_and_goes_when_its_document_is_forgotten(tmp_db, receipt):
    shown = Shown(tmp_db, receipt)
    assert shown.get("1.jpg").headers["Cache-Control"] == "no-store"
    assert shown.client.get(f"/pages/{shown.id}/1.jpg", headers={"X-Token": ""}).status_code == 403
    tmp_db.forget("a")
    assert (shown.get("1.jpg").status_code, shown.get("1.json").status_code) == (410, 410)


def test_the_file_is_loaded_once_and_opened_only_for_the_page_that_is_asked_for(tmp_db, monkeypatch):
    shown, calls = Shown(tmp_db, pdfs.read(long_pdf(5, receipt_on=4))), []

    def count(module, name):
        function = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *args: calls.append(name) or function(*args))

    count(_files, "of_extraction")
    count(pdf, "opened")
    shown.tab.next()
    shown.assert_reads_upright(4)
    shown.tab.act("confirm", "total")
    assert calls == ["of_extraction", "opened"]


def test_the_next_documents_first_page_is_named_without_claiming_it(tmp_db):
    saved(tmp_db, "first")
    shown = Shown(tmp_db, pdfs.read(long_pdf(5, receipt_on=4)))
    shown.tab.next()
    assert shown.tab.call("upcoming") == {"id": shown.id, "page": 4}
    assert Tab(shown.tab.post).next()["document"]["id"] == shown.id
