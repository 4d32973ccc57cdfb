import datetime as dt
import gzip
import random

import openpyxl
import pytest

from llmconf._spreadsheets import ABSENT, read_sheet
from llmconf.errors import InputError

COLUMNS = {"document_id": ["document", "id"], "total": []}


def read(tmp_path, content, name="t.csv"):
    path = tmp_path / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_sheet(path, columns=COLUMNS, required=["document_id"])


def workbook(tmp_path, *sheets):
    book = openpyxl.Workbook()
    for rows in sheets:
        worksheet = book.create_sheet()
        for row in rows:
            worksheet.append(row)
        worksheet["A3"].number_format = "000"
    book.save(tmp_path / "t.xlsx")
    return read_sheet(tmp_path / "t.xlsx", columns=COLUMNS, required=["document_id"])


@pytest.mark.parametrize(
    ("content", "numbers"),
    [
        ('document_id,total\n007,"1,5"\nb,\n', [2, 3]),
        ("\ufeffDocument ID ;TOTAL;\r\n007;1,5;\r\n;;\r\n\r\nb;;\r\n", [2, 5]),
        ("sep=;\nid;total\n007;1,5\nb", [3, 4]),
        ("Totals, 2026\nDocument\tall\n\ntotal\tid\tnote\n1,5\t007\tx\n\tb", [5, 6]),
        ('id, total\r="007", "1,5"\rid,total\rb,', [2, 4]),
        ('{"ID": "007", "total": "1,5"}\n\n{"document": "b", "Total": ""}', [1, 3]),
    ],
)
def test_files_as_people_save_them(tmp_path, content, numbers):
    sheet = read(tmp_path, content)
    assert sheet.columns == {"document_id": ["007", "b"], "total": ["1,5", ""]}
    assert [row.number for row in sheet] == numbers


def test_the_best_alias_wins_and_the_rest_are_listed(tmp_path):
    sheet = read(tmp_path, "id,Document,note\n1,a,x")
    assert (sheet.columns, sheet.ignored) == ({"document_id": ["a"]}, ["id", "note"])
    assert next(iter(sheet))["total"] is ABSENT


def test_json_tells_null_from_a_missing_key(tmp_path):
    sheet = read(tmp_path, gzip.compress(b'{"id": 1}\n{"id": 2, "total": null}'), "t.jsonl.gz")
    assert [(row.where, row["total"]) for row in sheet] == [
        ("t.jsonl.gz line 1", ABSENT),
        ("t.jsonl.gz line 2", None),
    ]


@pytest.mark.parametrize("content", [b"id\na", b'{"id": "a"}'])
def test_gzip_is_told_by_content(tmp_path, content):
    assert read(tmp_path, gzip.compress(content), "t").columns == {"document_id": ["a"]}
    assert read(tmp_path, content, "t.gz").columns == {"document_id": ["a"]}


@pytest.mark.parametrize("end", ["", "\n", "\r\n"])
def test_a_quoted_last_cell_is_not_taken_for_an_open_quote(tmp_path, end):
    sheet = read(tmp_path, f'"Q1" labels\nid,total\na,"1\n5"{end}')
    assert sheet.columns == {"document_id": ["a"], "total": ["1\n5"]}


def test_an_escaped_formula_is_text_again(tmp_path):
    assert read(tmp_path, "id\n'=1+1\n'007\n'90s").columns["document_id"] == ["=1+1", "007", "'90s"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("name,total\na,1", 'no column is headed "document_id"'),
        ("id,total\na,1\0\nb,1,50", "row 3 has 3 cells"),
        ("id,total\na,1,50", "row 2 has 3 cells"),
        ('id,total\na,1\n"b,2\nc,3', "row 3: a quote opens"),
        ('id,total\na,"1\n', "row 2: a quote opens"),
        ('id,total\na,"', "row 2: a quote opens"),
        (gzip.compress(b"id\na", mtime=0)[:-4], "cut short"),
        ("id,total,Total\na,1,2", "are the same column"),
        ("id,total\né,1".encode("latin-1"), "line 2 is not UTF-8"),
        ('{"id": 1}\n{"id": ', "line 2: not valid JSON"),
        ('{"id": 1}\n[1]', "line 2: expected one JSON object"),
        (b"PK\x03\x04 no", "damaged"),
    ],
)
def test_bad_files_name_the_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


def test_a_workbook_keeps_types_and_shown_zeros(tmp_path):
    day = dt.datetime(2026, 3, 4)
    sheet = workbook(
        tmp_path, [["Read me"]], [["Labels"], ["ID", "Total"], [7, 1.5], [], ["b", day], ["c", "=1+1"]]
    )
    assert sheet.columns == {"document_id": ["007", "b", "c"], "total": [1.5, day, "#UNCALCULATED!"]}
    assert sheet.numbers == [3, 5, 6]


def test_a_second_sheet_of_data_is_not_dropped_in_silence(tmp_path):
    with pytest.raises(InputError, match="both have these columns"):
        workbook(tmp_path, [["id", "total"], ["a", 1]], [["id", "total"], ["b", 2]])


def test_random_text_is_read_or_refused(tmp_path):
    rng = random.Random(1)
    parts = ["id", "total", ",", ";", "\n", "\r", '"', "\0", "{", "}", ":", "1", "sep=", "\t", " ", "'", "="]
    read_count = 0
    for _ in range(600):
        try:
            sheet = read(tmp_path, "".join(rng.choices(parts, k=rng.randrange(25))))
        except InputError:
            continue
        read_count += 1
        assert all(len(cells) == len(sheet) for cells in sheet.columns.values())
    assert read_count > 20
