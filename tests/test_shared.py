"""Checks on the outside data in ../shared."""

import gzip
import json
import runpy

import pytest

import llmconf


@pytest.mark.parametrize("name", ["cases.jsonl", "notation.jsonl"])
def test_every_case_holds(shared, name):
    holds = runpy.run_path(str(shared / "cases" / "check.py"))["holds"]
    lines = (shared / "cases" / name).read_text(encoding="utf-8").split("\n")
    failed = []
    for case in map(json.loads, filter(None, lines)):
        try:
            result = llmconf.score(
                case["schema"], llmconf.Document.from_json(case), case["samples"]
            ).to_dict()
        except llmconf.NoUsableSample:
            result = {"data": None}
        failed += [(case["id"], check) for check in case["expect"] if not holds(result, case["text"], *check)]
    assert failed == []


def test_run_fit_run_on_real_documents(shared, cli, tmp_path):
    folder = shared / "corpus" / "bills"
    options = ("--schema", folder / "schema.json", "--doc-class", "bills")
    assert cli("run", folder / "labelled.jsonl.gz", *options).code == 0
    assert "Activated" in cli("fit").out
    results = list(map(json.loads, cli("run", folder / "unlabelled.jsonl.gz", *options).out.splitlines()))
    with gzip.open(folder / "unlabelled.jsonl.gz") as lines:
        assert [result["document_id"] for result in results] == [json.loads(line)["id"] for line in lines]
    assert {result["calibration"]["status"] for result in results} == {"fitted"}
