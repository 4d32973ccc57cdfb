import gzip
import io
import json
import shutil
from pathlib import Path

import pytest

from llmconf._documents import Document, Word
from llmconf._documents.sources import InputDocument, InputProblem, count_documents, read_documents
from llmconf._text import json_lines
from llmconf.errors import InputError

FIXTURES = Path(__file__).parents[2] / "fixtures" / "ocr"
LINE = {"id": 7, "text": "a b", "words": [[2, 3, 0.5], [0, 1, None]], "samples": ["{}"], "truth": {"x": 1}}
GOOD = json.dumps(LINE).encode()


@pytest.mark.parametrize("form", ["plain", "gzip", "stdin"])
def test_lines(tmp_path, monkeypatch, form):
    content = b"\xef\xbb\xbf" + GOOD + b'\r\n\r\n{"text": ""}'
    path = tmp_path / "d.jsonl"
    path.write_bytes(content if form == "plain" else gzip.compress(content))
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content)))
    source = "-" if form == "stdin" else path
    assert count_documents(source) == (None if form == "stdin" else 2)
    first, second = read_documents(source)
    assert (first.id, first.samples[0].content, first.truth) == ("7", "{}", {"x": 1})
    assert first.document.words == (Word(0, 1, None), Word(2, 3, 0.5))
    assert (second.id, second.samples, second.where[-6:]) == (None, None, "line 3")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'{"text": "secret', "not valid JSON"),
        (b'["secret"]', "one JSON object"),
        (b'{"id": "a"}', 'with a "text"'),
        (b'{"id": true, "text": ""}', '"id" must be'),
        (b'{"text": "", "samples": [1]}', "a sample must be"),
        (b'{"text": "\xe9"}', "not UTF-8"),
        (b'{"text": "\\ud800"}', "surrogate"),
        (b'{"text": "", "readings": [{"text": "\\ud800"}]}', "surrogate"),
        (b'{"text": "", "readings": ["secret"]}', "readings[0]: a document must be an object"),
        (b"[" * 200_000, "nested too deeply"),
        (b" " * 400_000 + b"1" * 400_000, "over 300,000 bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_line_does_not_stop_the_rest(tmp_path, monkeypatch, line, cause):
    monkeypatch.setattr(json_lines, "MAX_LINE_BYTES", 300_000)
    (tmp_path / "d.jsonl").write_bytes(b"\n".join([GOOD, line, GOOD]))
    _, problem, last = read_documents(tmp_path / "d.jsonl")
    assert str(problem).startswith("d.jsonl line 2: ")
    assert cause in problem.cause
    assert "secret" not in problem.cause
    assert (type(last), last.where) == (InputDocument, "d.jsonl line 3")


def test_a_line_may_have_other_readings(tmp_path):
    line = {"text": "4l", "readings": [{"text": "41", "words": [[0, 2, 0.9]]}]}
    (tmp_path / "d.jsonl").write_text(json.dumps(line))
    (entry,) = read_documents(tmp_path / "d.jsonl")
    assert entry.document == Document("4l", readings=[Document("41", [(0, 2, 0.9)])])


def test_a_cut_gzip_file_ends_in_a_problem(tmp_path):
    (tmp_path / "d.gz").write_bytes(gzip.compress((GOOD + b"\n") * 3)[:-4])
    assert [type(entry) for entry in read_documents(tmp_path / "d.gz")] == [
        InputDocument,
        InputDocument,
        InputDocument,
        InputProblem,
    ]


def test_a_folder(tmp_path):
    shutil.copytree(FIXTURES, tmp_path / "2026")
    for name in ("a.txt", "a.TSV", "b.v2.txt", ".hidden.txt", "scan.pdf"):
        (tmp_path / name).write_text("x")
    entries = {entry.id: entry for entry in read_documents(tmp_path)}
    assert count_documents(tmp_path) == len(entries) == 16
    assert {"2026/alto", "2026/azure-v2", "a.txt", "a.TSV", "b.v2"} < entries.keys()
    assert [entry.where for entry in entries.values() if isinstance(entry, InputProblem)] == ["a.TSV"]


def test_nothing_to_read_is_an_error(tmp_path):
    for path, message in (
        (tmp_path, "has no file that ends in"),
        (tmp_path / "missing.jsonl", "no such file"),
        (FIXTURES / "hocr.hocr", "or a folder of OCR files"),
    ):
        with pytest.raises(InputError, match=message):
            list(read_documents(path))
