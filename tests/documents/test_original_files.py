"""A document's original file: giving one, refusing a bad one, and preparing one for a provider."""

import io
import json
import pickle
import random
import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
from PIL import Image

from llmconf import Document
from llmconf._documents.original import OriginalFile
from llmconf._documents.reader import ocr
from llmconf._documents.sending import page_count, pages_to_send
from llmconf.errors import InputError, LimitError
from llmconf.limits import MAX_PAGES
from tests.documents.pdfs import encrypted_pdf, exif, pdf, picture, read, saved, scan, text

TOTAL = text(50, 700, "Total 27.80")
PDF = pdf(TOTAL)
PNG = saved(scan(), "PNG")


def sent(content):
    return [Image.open(io.BytesIO(page.content)) for page in pages_to_send(OriginalFile.from_bytes(content))]


def noise(width, height):
    return Image.fromarray(np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8))


def png_that_claims(width, height):
    header = b"IHDR" + struct.pack(">II", width, height) + PNG[24:29]
    return PNG[:12] + header + struct.pack(">I", zlib.crc32(header)) + PNG[33:]


@pytest.mark.parametrize("kind", ["pdf", "png", "jpeg", "webp", "tiff"])
def test_the_type_is_told_from_the_content(kind, tmp_path):
    content = saved(scan(), kind)
    (path := tmp_path / "page.dat").write_bytes(content)
    document = Document("Total", file=path)
    assert document == Document("Total", file=str(path)) == Document("Total", file=content)
    assert (document.file.content, document.file.media_type.partition("/")[2]) == (content, kind)


@pytest.mark.parametrize("name", ["a.pdf", "A.PDF", "a.png", "a.txt", "a"])
@pytest.mark.parametrize("before", [b"", b"\xef\xbb\xbf\r\n"])
def test_a_pdf_is_read_under_any_name(name, before, tmp_path):
    (tmp_path / name).write_bytes(before + PDF)
    document = Document.from_file(tmp_path / name)
    assert (document.text, document.file.content) == ("Total 27.80", before + PDF)


def test_text_that_mentions_a_pdfs_header_stays_text(tmp_path):
    (tmp_path / "a.txt").write_text("The file starts with %PDF-1.7\nand then goes on")
    assert Document.from_file(tmp_path / "a.txt").file is None


def test_a_document_keeps_its_file_through_json_and_pickle():
    document = read(PDF)
    assert Document.from_json(json.loads(json.dumps(document.to_json()))) == document
    assert pickle.loads(pickle.dumps(document)) == document


def test_a_records_file_is_relative_to_its_folder_and_is_read_only_if_there_is_no_text(tmp_path):
    (tmp_path / "a.pdf").write_bytes(PDF)
    assert Document.from_json({"text": "Mine", "file": "a.pdf"}, tmp_path) == Document("Mine", file=PDF)
    document = Document.from_json({"file": "a.pdf", "readings": [{"text": "Other"}]}, tmp_path)
    assert (document.text, document.readings[0].text, document.file.content) == ("Total 27.80", "Other", PDF)
    with pytest.raises(InputError, match='must have their "text"'):
        Document.from_json({"file": "a.pdf", "words": [[0, 1, 0.5]]}, tmp_path)


@pytest.mark.parametrize("record", [{}, {"text": "Total"}])
@pytest.mark.parametrize(
    ("file", "message"),
    [
        ("missing.pdf", "missing.pdf: No such file"),
        ("Larkham" * 1000, "not a path that can be opened"),
        (b"GIF89a", "not a PDF, or a PNG, JPEG, WebP or TIFF"),
        ("data:image/png;base64,A", "not valid base64"),
        (7, "must be a path or bytes"),
    ],
    ids=["missing", "text", "gif", "data", "number"],
)
def test_a_file_that_cannot_be_loaded(record, file, message, tmp_path):
    with pytest.raises(InputError, match=message) as raised:
        Document.from_json(record | {"file": file}, tmp_path)
    assert "Larkham" not in str(raised.value)


BAD_FILES = {
    "empty.pdf": (b"", InputError, "is empty"),
    "page.pdf": (b"<html>Sign in</html>", InputError, "not a PDF"),
    "photo.heic": (b"\0\0\0\x18ftypheic", InputError, "not a PDF, or a PNG"),
    "cut.pdf": (PDF[:-300], InputError, "cut short"),
    "junk.pdf": (b"%PDF-1.7\n" + bytes(500), InputError, "damaged"),
    "pageless.pdf": (pdf(), InputError, "no pages"),
    "lost.pdf": (PDF.replace(b"/Count 1", b"/Count 2"), InputError, "damaged"),
    "locked.pdf": (encrypted_pdf(TOTAL, b"secret"), InputError, "encrypted"),
    "long.pdf": (pdf(*[""] * (MAX_PAGES + 1)), LimitError, "2,001 pages"),
    "vast.pdf": (
        pdf(picture()).replace(b"/Width 1 /Height 1", b"/Width 30000 /Height 30000"),
        LimitError,
        "30,000 by 30,000",
    ),
    "vast.png": (png_that_claims(10_000, 10_000), LimitError, "10,000 by 10,000"),
    **{
        f"cut.{kind}": (saved(scan(), kind)[:900], InputError, "damaged")
        for kind in ("png", "jpeg", "webp", "tiff")
    },
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", BAD_FILES)
def test_a_bad_file_is_named_with_its_cause(name, tmp_path):
    content, error, message = BAD_FILES[name]
    (tmp_path / name).write_bytes(content)
    with pytest.raises(error, match=f"{name}: .*{message}"):
        Document.from_file(tmp_path / name)


def test_a_pdf_with_only_an_owner_password_opens():
    assert read(encrypted_pdf(TOTAL, b"")).text == "Total 27.80"


def test_limits_on_bytes_and_on_a_tiffs_pages(monkeypatch):
    monkeypatch.setattr("llmconf._documents.reader.images.MAX_PAGES", 2)
    with pytest.raises(LimitError, match="over 2 pages"):
        read(saved(scan(), "TIFF", save_all=True, append_images=[scan(), scan()]))
    monkeypatch.setattr("llmconf._documents.original.MAX_ORIGINAL_BYTES", 10)
    with pytest.raises(LimitError, match="over 10 bytes"):
        read(PDF)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", ["pdf", "png", "jpeg", "webp", "tiff"])
def test_a_damaged_file_is_read_or_refused(kind, monkeypatch):
    monkeypatch.setattr(ocr, "_find_lines", lambda image: [])
    content = pdf(TOTAL + picture(0, 0, 50, 50)) if kind == "pdf" else saved(noise(8, 8), kind)
    chance, refused = random.Random(kind), 0
    for _ in range(150):
        damaged = bytearray(content)
        for _ in range(chance.randint(1, 3)):
            damaged[chance.randrange(len(damaged))] = chance.choice(b"\0\xff09-/ ")
        try:
            json.dumps(read(bytes(damaged)).to_json(), allow_nan=False)
        except InputError:
            refused += 1
    assert 0 < refused < 150


@pytest.mark.parametrize("kind", ["pdf", "png", "jpeg", "webp"])
def test_what_the_providers_accept_is_sent_in_its_own_bytes(kind):
    file = OriginalFile.from_bytes(saved(scan(), kind))
    assert (pages_to_send(file), page_count(file)) == ([file], 1)


def transparent():
    image = Image.new("RGBA", scan().size, "black")
    image.putalpha(scan().point(lambda level: 255 - level))
    return image


ODD_IMAGES = {
    "transparent": saved(transparent(), "PNG"),
    "cmyk": saved(scan().convert("CMYK"), "JPEG"),
    "16-bit": saved(Image.fromarray(np.asarray(scan()).astype(np.uint16) * 250 + 1000), "PNG"),
    "1-bit": saved(scan().convert("1", dither=Image.Dither.NONE), "TIFF", compression="group4"),
    "palette": saved(scan().convert("P"), "TIFF"),
    "fax": saved(scan().resize((480, 180)), "TIFF", dpi=(200, 100)),
    "animated": saved(scan(), "WEBP", save_all=True, append_images=[scan([])]),
    **{
        f"turned {kind}": saved(scan().transpose(Image.Transpose.ROTATE_90), kind, exif=exif(6))
        for kind in ("jpeg", "png", "webp", "tiff")
    },
}


@pytest.mark.parametrize("name", ODD_IMAGES)
def test_an_unusual_image_comes_out_as_a_viewer_shows_it(name):
    (page,) = sent(ODD_IMAGES[name])
    assert page.format in ("PNG", "JPEG") and page.mode in ("L", "RGB") and not page.getexif()
    assert page.size == scan().size
    assert abs(np.asarray(page.convert("L"), float) - np.asarray(scan())).mean() < 3


def test_each_page_of_a_tiff_is_sent():
    content = saved(scan(), "TIFF", save_all=True, append_images=[scan(size=(200, 300))])
    assert [page.size for page in sent(content)] == [(480, 360), (200, 300)]
    assert page_count(OriginalFile.from_bytes(content)) == 2


@pytest.mark.parametrize("image", [noise(1500, 1200), scan(size=(9000, 300))], ids=["heavy", "wide"])
def test_a_large_image_is_brought_within_the_providers_limits(image):
    (page,) = pages_to_send(OriginalFile.from_bytes(saved(image, "PNG", compress_level=1)))
    assert len(page.to_data_url()) < 5 * 2**20
    assert 1000 < max(Image.open(io.BytesIO(page.content)).size) <= 8000


def test_plain_text_loads_no_library_for_pdfs_or_images(tmp_path):
    (tmp_path / "a.txt").write_text("Total 5")
    program = (
        "import sys, llmconf\n"
        "schema = {'type': 'object', 'properties': {'total': {'type': 'number'}}}\n"
        "llmconf.score(schema, llmconf.Document.from_file(sys.argv[1]), ['{\"total\": 5}'])\n"
        "print(*{'pypdfium2', 'PIL', 'rapidocr', 'onnxruntime'} & set(sys.modules), end='')"
    )
    assert subprocess.check_output([sys.executable, "-c", program, tmp_path / "a.txt"]) == b""
