import json
import shlex
from pathlib import Path

import llmconf
from llmconf import _demo


def test_the_demo_learns_routes_and_leaves_a_queue(cli, monkeypatch):
    monkeypatch.setenv("LLMCONF_STORE", "mine.db")
    ran = cli("demo", "--json")
    summary = json.loads(ran.out)
    assert [each["doc_class"] for each in summary["classes"]] == ["Invoice", "Receipt"]
    for each in summary["classes"]:
        assert each["after"]["brier"] < each["before"]["brier"]
        new = each["new"]
        assert new["accepted_wrong"] / new["accepted"] < new["wrong"] / new["fields"]
    assert summary["example"]["calibration"]["status"] == "fitted"
    assert "Invoice" in Path(summary["report"]).read_text(encoding="utf-8")
    with llmconf.Store(shlex.split(summary["review"])[-1], create=False) as store:
        assert store.queue_size().fields > 10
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
        assert ran.out.endswith(f"llmconf review --store 'my store-{number}.db'\n")
    assert [path.read_text() for path in mine] == ["mine", "mine"]


def test_the_recordings_hold_every_kind_of_evidence():
    assert sum(path.stat().st_size for path in _demo.RECORDINGS.iterdir()) < 5_000_000
    for _, entries in _demo.recordings():
        assert {len(entry.samples) for entry in entries} == {5}
        assert all(word.confidence is not None for entry in entries for word in entry.document.words)
        samples = [sample for entry in entries for sample in entry.samples]
        for part in ("logprobs", "quotes", "self_reports"):
            assert sum(bool(getattr(sample, part)) for sample in samples) > len(samples) / 2
