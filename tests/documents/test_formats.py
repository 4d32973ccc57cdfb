import json
import random
import re
from pathlib import Path

import pytest

from llmconf._documents import Document, files
from llmconf.errors import InputError, LimitError

FIXTURES = Path(__file__).parents[2] / "fixtures" / "ocr"
SCORED = sorted(path for path in FIXTURES.iterdir() if path.suffix != ".txt")
WORD_BY_WORD = [path for path in SCORED if not path.name.startswith(("docling", "mistral", "paddleocr"))]
TEXT = 'Larkham Café\n"Total" 27.80\n\nR&D'


def read(tmp_path, name, content):
    content = content if isinstance(content, str | bytes) else json.dumps(content)
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return Document.from_file(tmp_path / name)


def texts_of(document, spans=None):
    return [document.text[span.start : span.end] for span in spans or document.words]


@pytest.mark.parametrize("path", WORD_BY_WORD, ids=lambda path: path.name)
def test_every_format_gives_the_same_words(path):
    document = Document.from_file(path)
    assert document.text == TEXT
    assert texts_of(document) == TEXT.split()
    assert [word.confidence for word in document.words] == [0.96, 0.05, 1, 0.5, 0.81]
    assert [word.page for word in document.words] == [1, 1, 1, 1, 2]
    gives_page_size = path.stem in ("textract", "hocr", "tesseract")
    assert document.words[3].box == ((0.5, 0.4, 0.8, 0.6) if gives_page_size else None)
    assert [document.text[page.start : page.end] for page in document.pages] == TEXT.split("\n\n")


@pytest.mark.parametrize(
    ("name", "page", "sized_page"),
    [
        ("alto.alto.xml", "<Page>", '<Page WIDTH="200" HEIGHT="100">'),
        ("azure-rest.json", '"pageNumber"', '"width": 200, "height": 100, "pageNumber"'),
        ("azure-sdk.json", '"page_number"', '"width": 200, "height": 100, "page_number"'),
        ("azure-v2.json", '"page"', '"width": 200, "height": 100, "page"'),
        ("documentai.json", '"pageNumber"', '"dimension": {"width": 200, "height": 100}, "pageNumber"'),
    ],
)
def test_boxes_are_fractions_of_the_page(tmp_path, name, page, sized_page):
    content = (FIXTURES / name).read_text(encoding="utf-8").replace(page, sized_page)
    assert read(tmp_path, name, content).words[3].box == (0.5, 0.4, 0.8, 0.6)


@pytest.mark.parametrize("path", SCORED, ids=lambda path: path.name)
def test_every_format_survives_json(path):
    document = Document.from_file(path)
    assert Document.from_json(json.loads(json.dumps(document.to_json()))) == document


@pytest.mark.parametrize("path", SCORED, ids=lambda path: path.name)
def test_every_format_is_read_as_windows_saves_it(path, tmp_path):
    document = Document.from_file(path)
    windows = b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n")
    assert read(tmp_path, "no-extension", windows) == document


def test_plain_text_has_no_words_whatever_it_looks_like(tmp_path):
    assert Document.from_file(FIXTURES / "plain.txt") == Document(TEXT)
    assert read(tmp_path, "a.txt", '\ufeff{"Blocks": \r\n').text == '{"Blocks": \n'


@pytest.mark.parametrize(
    ("name", "regions"),
    [
        ("textract.json", ["Larkham Café", "Café", '"Total" 27.80', "27.80", "R&D"]),
        ("documentai.json", ["Larkham Café", '"Total" 27.80', "R&D"]),
        ("azure-rest.json", ["27.80"]),
    ],
)
def test_regions(name, regions):
    document = Document.from_file(FIXTURES / name)
    assert texts_of(document, document.regions) == regions


def test_the_outside_samples_read_and_one_page_agrees_in_three_formats(shared):
    documents = {
        p.name: Document.from_file(p) for p in (shared / "samples" / "ocr").iterdir() if p.suffix != ".md"
    }
    for document in documents.values():
        assert document.words
        assert all(word and word == word.strip() for word in texts_of(document))
        assert all(word.confidence is not None and word.box for word in document.words)
        assert all(0 <= edge <= 1 for word in document.words for edge in word.box)
    first, *others = (document for name, document in documents.items() if "eurotext" in name)
    assert len(others) == 2
    for other in others:
        assert other.text == first.text
        for word, same in zip(other.words, first.words, strict=True):
            assert word == same._replace(confidence=pytest.approx(same.confidence, abs=0.01))


def test_alto_from_another_engine_means_what_it_says(tmp_path):
    lines = (
        '<TextLine><String CONTENT="Bä" WC="0.5"/><HYP/></TextLine><TextLine><String CONTENT="r"/></TextLine>'
    )
    xml = f'<?xml version="1.0" encoding="ISO-8859-1"?><alto>{lines}</alto>'
    document = read(tmp_path, "a.xml", xml.encode("latin-1"))
    assert (document.text, [word.confidence for word in document.words]) == ("Bä-\nr", [0.5, None])


def test_hocr_with_lines_only_or_with_letters(tmp_path):
    letters = "<span class='ocrx_cinfo'>4</span>\n <span class='ocrx_cinfo'>2</span>"
    rejected = "<span class='ocrx_cinfo' id='lstm_choices_1'><span id='choice_1'>Z</span></span>"
    page = (
        "<div class='ocr_page'><p><span class='ocr_line' title='x_wconf 80'>Sum  due</span><br>"
        f"<span class='ocr_line'><span class='ocrx_word'>{letters}{rejected}</span></span></div>"
    )
    document = read(tmp_path, "a.html", page)
    assert (document.text, document.regions) == ("Sum due\n42", ((0, 7, 0.8),))


@pytest.mark.parametrize("spans", [[(0, 1), (2, 4), (7, 1), (9, 1)], [(0, 5), (6, 5), (12, 1), (14, 1)]])
def test_azure_offsets_in_graphemes_or_utf16(tmp_path, spans):
    text = "👩\u200d🔧 cafe\u0301 1 1"
    words = [
        {"content": word, "span": {"offset": offset, "length": length}}
        for word, (offset, length) in zip(text.split(), spans, strict=True)
    ]
    document = read(tmp_path, "a.json", {"content": text, "pages": [{"words": words}]})
    assert [word[:2] for word in document.words] == [(0, 3), (4, 9), (10, 11), (12, 13)]


@pytest.mark.parametrize(
    ("ends", "offset"), [((0, 4, 7), 0), ((0, 7, 12), 0), ((90, 94, 97), 90), ((0, 4, 7), 90)]
)
def test_document_ai_indices_in_characters_or_bytes_or_a_shard(tmp_path, ends, offset):
    anchors = [{"text_segments": [{"start_index": ends[i], "end_index": ends[i + 1]}]} for i in (0, 1)]
    tokens = [
        {"layout": {"text_anchor": anchors[0], "confidence": 0.9}},
        {"layout": {"text_anchor": anchors[1]}},
    ]
    json_document = {"text": "äöü 5€\n", "pages": [{"tokens": tokens}], "shard_info": {"text_offset": offset}}
    document = read(tmp_path, "a.json", {"document": json_document})
    assert texts_of(document) == ["äöü", "5€"]
    assert [word.confidence for word in document.words] == [0.9, 0]


def test_textract_lines_stand_in_for_words_that_were_filtered_out(tmp_path):
    blocks = json.loads((FIXTURES / "textract.json").read_bytes())["Blocks"]
    document = read(tmp_path, "a.json", {"Blocks": [block for block in blocks if block["Id"] != "w0"]})
    assert (document.text, document.words[0].confidence) == (TEXT, 0.9)


def test_a_textract_job_reads_whole_or_not_at_all(tmp_path):
    blocks = json.loads((FIXTURES / "textract.json").read_bytes())["Blocks"]
    parts = [{"Blocks": blocks[:4], "NextToken": "t"}, {"Blocks": blocks[4:]}]
    assert read(tmp_path, "a.json", parts).text == TEXT
    with pytest.raises(InputError, match="only part of a Textract job"):
        read(tmp_path, "a.json", parts[0])


@pytest.mark.parametrize("entity", ['"aaaa"><!ENTITY b "&a;&a;&a;&a;"', 'SYSTEM "secret.txt"'])
def test_entities_are_never_expanded(tmp_path, monkeypatch, entity):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "secret.txt").write_text("aaaa")
    doctype = f"<!DOCTYPE x [<!ENTITY a {entity}>]>"
    with pytest.raises(InputError, match="declares an entity"):
        read(tmp_path, "a.xml", f'{doctype}<alto><String CONTENT="&a;"/></alto>')
    assert read(tmp_path, "a.hocr", f"{doctype}<div class='ocr_page'>&a;</div>").text == "&a;"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.pdf", b"%PDF-1.7", "the PDF is damaged"),
        ("a.txt", "x\né".encode("latin-1"), "line 2 is not UTF-8"),
        ("a.json", '{"Blocks": [\n', "line 2 is not valid JSON"),
        ("a.json", '{"total": 1}', "not in a known format"),
        ("a.json", '{"Blocks": [{"BlockType": "WORD"}]}', "Textract JSON: 'Text' is missing"),
        ("a.xml", '<alto>\n<String CONTENT="a" WC="96"/>', "line 2: the confidence 96 is not in 0..1"),
        ("a.xml", '<alto>\n<String CONTENT="a"/>', "not valid XML"),
        ("a.hocr", "<div class='ocr_page'><span class='ocrx_word'>a</span>", "cut short"),
        ("a.tsv", (FIXTURES / "tesseract.tsv").read_text(encoding="utf-8") + "5\t2\t1", "line 9 lacks"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, name, content, message):
    with pytest.raises(InputError, match=f"{name}: .*{re.escape(message)}"):
        read(tmp_path, name, content)


@pytest.mark.parametrize("path", sorted(FIXTURES.iterdir()), ids=lambda path: path.name)
def test_too_much_text_is_refused(path, monkeypatch):
    monkeypatch.setattr("llmconf._documents.content.MAX_CHARACTERS", 20)
    with pytest.raises(LimitError, match="over 20 characters"):
        Document.from_file(path)


@pytest.mark.parametrize("path", sorted(FIXTURES.iterdir()), ids=lambda path: path.name)
def test_too_large_a_file_is_refused(path, monkeypatch):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 4)
    monkeypatch.setattr(files, "MAX_CHARACTERS", 1)
    with pytest.raises(LimitError, match="over 4 bytes"):
        Document.from_file(path)


@pytest.mark.parametrize("path", SCORED, ids=lambda path: path.name)
def test_a_damaged_file_is_read_or_refused(path, tmp_path):
    rng = random.Random(path.name)
    pieces = re.findall(r'"[^"\n]*"|[\d.]+|\w+|.', path.read_text(encoding="utf-8"), re.DOTALL)
    strange = ["", "null", "[]", "{}", "-5", "1e999", "NaN", '"x"', "true", "9" * 30, "<![", "<!", "\t", "\0"]
    refused = 0
    for _ in range(250):
        damaged = pieces.copy()
        for _ in range(rng.randint(1, 2)):
            damaged[rng.randrange(len(damaged))] = rng.choice(rng.choice((strange, pieces)))
        try:
            document = read(tmp_path, path.name, "".join(damaged))
        except InputError as error:
            assert "Larkham" not in str(error)
            refused += 1
        else:
            assert Document.from_json(json.loads(json.dumps(document.to_json(), allow_nan=False))) == document
    assert 0 < refused < 250
