import io
import json
import shlex
from pathlib import Path

import numpy as np
from PIL import Image

import llmconf
from llmconf import _demo


def test_the_demo_learns_routes_and_leaves_a_queue(cli, monkeypatch):
    monkeypatch.setenv("LLMCONF_STORE", "mine.db")
    ran = cli("demo", "--json")
    summary = json.loads(ran.out)
    assert [each["doc_class"] for each in summary["classes"]] == ["Invoice", "Order", "Receipt"]
    for each in summary["classes"]:
        assert each["after"]["brier"] < each["before"]["brier"]
        new = each["new"]
        assert new["accepted_wrong"] / new["accepted"] < new["wrong"] / new["fields"]
        assert 1 - new["accepted_wrong"] / new["fields"] >= _demo.MIN_ACCURACY
    assert summary["example"]["calibration"]["status"] == "fitted"
    assert "Invoice" in Path(summary["report"]).read_text(encoding="utf-8")
    with llmconf.Store(shlex.split(summary["review"])[-1], create=False) as store:
        assert store.queue_size().fields > 10
        assert not store.monitor().action_due
        waiting = [store.get(extraction_id) for extraction_id in {item.id for item in store.review_queue()}]
    assert {record.result.doc_class for record in waiting} == {"Invoice", "Order", "Receipt"}
    assert all(record.document.file for record in waiting)
    export = shlex.split(summary["results"])
    assert cli(*export[export.index("results") :]).code == 0
    assert Path("llmconf-demo/demo-results.xlsx").exists()
    assert not Path("mine.db").exists()


def test_the_demo_replaces_no_file(cli, monkeypatch):
    short = [(schema, entries[:5]) for schema, entries in _demo.recordings()]
    monkeypatch.setattr(_demo, "recordings", lambda: short)
    mine = [Path("my store.db"), Path("my store-2-report.html")]
    for path in mine:
        path.write_text("mine")
    for number in (3, 4):
        ran = cli("demo", "--store", "my store.db")
        assert "synthetic" in ran.out
        assert f"llmconf review --store 'my store-{number}.db'\n" in ran.out
        assert ran.out.endswith(f"'my store-{number}-results.xlsx' --store 'my store-{number}.db'\n")
    assert [path.read_text() for path in mine] == ["mine", "mine"]


def test_the_recordings_hold_every_kind_of_evidence():
    assert sum(path.stat().st_size for path in _demo.RECORDINGS.rglob("*")) < 1_500_000
    for schema, entries in _demo.recordings():
        assert {len(entry.samples) for entry in entries} == {5}
        assert all(word.confidence is not None for entry in entries for word in entry.document.words)
        samples = [sample for entry in entries for sample in entry.samples]
        # The orders were recorded without quotes and scores.
        for part in ["logprobs"] if schema.name == "Order" else ["logprobs", "quotes", "self_reports"]:
            assert sum(bool(getattr(sample, part)) for sample in samples) > len(samples) / 2


def test_the_boxes_fit_the_page_images():
    documents = [entry.document for _, entries in _demo.recordings() for entry in entries]
    with_images = [document for document in documents if document.file]
    assert len(with_images) == 52
    for document in with_images:
        page = np.asarray(Image.open(io.BytesIO(document.file.content)))
        height, width = page.shape
        uncovered_ink = page < np.median(page) - 60
        ink = uncovered_ink.sum()
        for left, top, right, bottom in (word.box for word in document.words):
            rows = slice(int(top * height), int(bottom * height) + 1)
            uncovered_ink[rows, int(left * width) : int(right * width) + 1] = False
        assert uncovered_ink.sum() < 0.1 * ink
