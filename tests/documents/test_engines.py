"""Docling, Mistral OCR and PaddleOCR, and results of other engines that hold their text in unusual places."""

import json
from pathlib import Path

import pytest

from llmconf import Document
from llmconf.errors import InputError

FIXTURES = Path(__file__).parents[2] / "fixtures" / "ocr"
TEXT = 'Larkham Café\n"Total" 27.80\n\nR&D'
TOTAL_BOX = (0.5, 0.4, 0.8, 0.6)
DOCLING_TEXT = """Receipt 17
Larkham Café
Served by Ann
Your order

| Item | Qty | Price |
| --- | --- | --- |
| Tea \\| pot | | 2.50 |
| Total | | 27.80 |

Thank you
VAT GB123

for coming
1. Keep this
[x] Paid
[ ] Refunded
Card: 4242
R&D"""


@pytest.fixture
def read(tmp_path):
    def read(content, name="a.json"):
        path = tmp_path / name
        path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
        return Document.from_file(path)

    return read


def load(name):
    return json.loads((FIXTURES / name).read_bytes())


def by_text(document):
    return {document.text[word.start : word.end]: word for word in document.words}


def test_docling(read):
    document = read(load("docling.json"))
    assert document.text == DOCLING_TEXT
    words = by_text(document)
    assert words["27.80"][2:] == (None, 1, TOTAL_BOX)
    assert words["Café"].box == (0.05, 0.1, 0.75, 0.2)
    assert (words["you"].page, words["coming"].page) == (1, 2)
    assert read({"document": {"json_content": load("docling.json")}}) == document
    assert read(json.dumps(load("docling.json")).replace("$ref", "cref")) == document


def test_docling_items_outside_the_body_are_read_once(read):
    docling = load("docling.json")
    footer = docling["body"]["children"].pop(0)
    assert read(docling).text == DOCLING_TEXT
    docling["furniture"] = {"children": [footer]}
    docling["groups"][0]["children"].append({"$ref": "#/groups/0"})
    assert read(docling).text == DOCLING_TEXT


def test_docling_cell_that_holds_items(read):
    docling = load("docling.json")
    docling["body"]["children"].remove({"$ref": "#/groups/0"})
    docling["tables"][0]["data"]["table_cells"][4]["ref"] = {"$ref": "#/groups/0"}
    text = read(docling).text
    assert "| Served by Ann | 2.50 |" in text
    assert text.count("Ann") == 1


def test_mistral(read):
    document = read(load("mistral.json"))
    table = "<table><tr><td>Tea</td><td>2.50</td></tr></table>"
    assert document.text == f"Receipt 17\n\n# Larkham Café\n\n\n\n{table}\n\nTotal 27.80\n\nVAT GB123\n\nR&D"
    words = by_text(document)
    scores = {text: word.confidence for text, word in words.items() if word.confidence is not None}
    assert scores == {"Larkham": 0.96, "Café": 0.05, "Tea": 0.9, "2.50": 0.7, "Total": 1, "27.80": 0.5}
    assert (words["27.80"].box, words["Café"].box, words["R&D"].page) == (TOTAL_BOX, None, 2)
    assert document.regions == ((words["Total"].start, words["27.80"].end, 0.75),)
    assert read(load("mistral.json")["pages"]) == document


def test_mistral_keeps_links_and_every_table_but_no_image(read):
    markdown = "[Pay](https://example.com) ![A stamp](data:image/png;base64,AAAA)![img-1.png](img-1.png)"
    page = {"index": 4, "markdown": markdown, "tables": [{"id": "tbl-0.md", "content": "| 5 |"}]}
    document = read({"pages": [page]})
    assert (document.text, document.pages[0].number) == ("[Pay](https://example.com) A stamp\n\n| 5 |", 5)
    with pytest.raises(InputError, match="a table that is not in"):
        read({"pages": [{"index": 0, "markdown": "[tbl-0.md](tbl-0.md)"}]})


@pytest.mark.parametrize("name", ["paddleocr-v2.json", "paddleocr-v3.json"])
def test_paddleocr(name):
    document = Document.from_file(FIXTURES / name)
    assert document.text == TEXT
    assert [word[2:] for word in document.words[2:]] == [(1, 1, None), (0.5, 1, None), (0.81, 2, None)]


def test_paddleocr_in_its_other_shapes(read):
    first, second = load("paddleocr-v2.json")
    assert read(first).text == TEXT.partition("\n\n")[0]
    assert [page.number for page in read([None, first, [], second]).pages] == [2, 4]
    assert read([None]).text == ""
    first, second = load("paddleocr-v3.json")
    assert read([{"res": second}, {"res": first}]).text == TEXT
    assert read({key: second[key] for key in ("rec_texts", "rec_scores")}).text == "R&D"


def test_paddleocr_has_boxes_where_they_fit_a_page_of_known_size(read):
    page = load("paddleocr-v3.json")[0]
    size = {"width": 200, "height": 100}
    served = {"result": {"ocrResults": [{"prunedResult": page}], "dataInfo": size}}
    assert by_text(read(served))["27.80"].box == TOTAL_BOX
    assert by_text(read({"overall_ocr_res": page, **size}))["27.80"].box == TOTAL_BOX
    page["doc_preprocessor_res"] = {"angle": 90}
    assert by_text(read(served))["27.80"].box is None


@pytest.mark.parametrize("slope", [-0.08, 0, 0.08])
def test_the_rows_of_a_tilted_page_stay_together(read, slope):
    rows = [["Tea", "1", "2.50"], ["Soup", "2", "8.00"], ["Cake", "3", "9.30"]]
    detections = []
    for row, cells in enumerate(rows):
        for column, text in enumerate(cells):
            x, y = 300 * column, 100 + 24 * row
            corners = [(x, y), (x + 90, y), (x + 90, y + 20), (x, y + 20)]
            detections.append([[[x, y + slope * x] for x, y in corners], [text, 0.9]])
    assert read([detections[::-1]]).text == "\n".join(map(" ".join, rows))


def test_a_line_of_hebrew_is_read_from_the_right(read):
    boxes = [[0, 0, 40, 20], [60, 0, 100, 20]]
    assert read({"rec_texts": ["27.80", "סכום"], "rec_boxes": boxes}).text == "סכום 27.80"


def test_markdown_is_kept_as_it_is(read):
    markdown = "[[1]](#note) # R&amp;D\n\n| a | b |\n|---|---|\n"
    assert read(markdown, "a.md") == Document(markdown)


def test_an_hocr_line_that_also_holds_its_whole_text_is_read_once(read):
    words = "".join(
        f"<span class='ocrx_word' title='x_wconf 90'>{word}</span>" for word in ("Tax ", "$", "5\n")
    )
    lines = f"<span class='ocr_line'>Tax $5\n{words}</span><span class='ocr_line'>Paid {words}</span>"
    document = read(f"<div class='ocr_page'>{lines}</div>", "a.hocr")
    assert document.text == "Tax $5\nPaid Tax $ 5"
    assert document.words[:3] == ((0, 3, 0.9, 1, None), (4, 5, 0.9, 1, None), (5, 6, 0.9, 1, None))


def detection(text, left, top, width=0.2, height=0.02):
    box = {"Left": left, "Top": top, "Width": width, "Height": height}
    return {"Text": text, "Confidence": 90, "Geometry": {"BoundingBox": box}}


def test_a_textract_expense_without_blocks_is_read_from_its_fields(read):
    summary = [
        {"LabelDetection": detection("Total", 0.1, 0.8), "ValueDetection": detection("5.00", 0.7, 0.8)},
        {"ValueDetection": detection("Leeds", 0.1, 0.12)},
        {"ValueDetection": detection("1 Mill Road\nLeeds", 0.1, 0.1, height=0.04)},
    ]
    heading = detection("Price", 0.7, 0.4)
    rows = [
        {
            "LineItemExpenseFields": [
                {"LabelDetection": heading, "ValueDetection": detection("2.50", 0.7, top)}
            ]
        }
        for top in (0.5, 0.6)
    ]
    expense = {"SummaryFields": summary, "LineItemGroups": [{"LineItems": rows}]}
    document = read({"ExpenseDocuments": [expense]})
    assert document.text == "1 Mill Road\nLeeds\nPrice\n2.50\n2.50\nTotal 5.00"
    assert document.words[-1][2:] == (0.9, 1, (0.7, 0.8, 0.9, 0.82))


def test_the_last_response_of_a_textract_job_is_not_the_whole(read):
    response = load("textract.json") | {"JobStatus": "SUCCEEDED"}
    assert read(response | {"DocumentMetadata": {"Pages": 2}}).text == TEXT
    with pytest.raises(InputError, match="only part of a Textract job"):
        read(response | {"DocumentMetadata": {"Pages": 3}})


def test_azure_v2_without_text_details_is_read_from_its_fields(read):
    def part(text, x, y):
        return {"text": text, "boundingBox": [x, y, x + 60, y, x + 60, y + 20, x, y + 20], "page": 1}

    result = {"readResults": [{"page": 1, "width": 200, "height": 100}]}
    with pytest.raises(InputError, match="includeTextDetails"):
        read({"analyzeResult": result})
    item = {"valueObject": {"Name": part("Tea", 0, 0), "Price": part("2.50", 100, 0)}}
    fields = {"Total": part("27.80", 100, 40), "Items": {"valueArray": [item]}, "Tip": None}
    result["documentResults"] = [{"fields": fields}]
    result["pageResults"] = [{"page": 1, "tables": [{"cells": [part("Tea", 0, 0), part("Paid", 0, 70)]}]}]
    document = read({"analyzeResult": result})
    assert document.text == "Name: Tea Price: 2.50\nTotal: 27.80\nPaid"
    assert by_text(document)["27.80"].box == TOTAL_BOX


def test_azure_v2_with_lines_and_no_words_or_with_a_blank_page(read):
    assert read({"readResults": [{"lines": [{"text": "Total 5", "words": []}]}]}).text == "Total 5"
    assert read({"readResults": [{"lines": []}]}).text == ""


def test_document_ai_shards_are_read_together_or_not_at_all(read):
    shards = [load("documentai.json") | {"shardInfo": {"shardCount": "2"}} for _ in range(2)]
    shards[1]["shardInfo"] |= {"shardIndex": "1", "textOffset": str(len(TEXT))}
    document = read(shards[::-1])
    assert document.text == f"{TEXT}\n{TEXT}"
    assert [document.text[page.start : page.end] for page in document.pages] == TEXT.split("\n\n") * 2
    for shard in shards:
        with pytest.raises(InputError, match="into 2 shards, and this is only shard"):
            read(shard)
    with pytest.raises(InputError, match="several Document AI documents"):
        read([shards[0], shards[0]])


def test_the_outside_samples_hold_each_value_once(shared):
    folder = shared / "samples" / "ocr-more"
    assert Document.from_file(folder / "docai_export.hocr.xml").text.count("01/01/1970") == 1
    text = Document.from_file(folder / "textract_expense.json").text
    assert [text.count(value) for value in ("789 Another Avenue", "Grand Total $6231.09")] == [1, 1]
