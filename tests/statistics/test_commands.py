import tomllib
from pathlib import Path

import pytest

WRITERS = [["report", "--no-advice"], ["calibrators", "export", 1], ["assess", "scores.csv", "--save"]]


@pytest.mark.parametrize("command", WRITERS)
def test_a_command_replaces_its_own_output_and_nothing_else(store, cli, command):
    Path("scores.csv").write_text("confidence,correct\n0.9,1\n0.4,0\n")
    Path("answers.jsonl").write_text('{"id": "a", "verdict": "ok"}\n')
    for name in ("llmconf.db", "scores.csv", "answers.jsonl"):
        before = Path(name).read_bytes()
        ran = cli(*command, name, "--store", "sqlite:///llmconf.db")
        assert (ran.code, Path(name).read_bytes()) == (2, before)
        assert "holds something else" in ran.err
    assert [cli(*command, "out").code for _ in range(2)] == [0, 0]


LOOKALIKES = [
    "<!doctype html>\n<html><head><title>Extraction quality report, 2026-03-15</title><style></style>",
    '{"kind": "llmconf settings", "mine": true}',
    '{\n  "format": 1,\n  "method": "mine"\n}',
    "{",
]


@pytest.mark.parametrize("command", [*WRITERS, ["outcomes", "export"]])
def test_a_file_that_only_starts_alike_needs_overwrite(store, cli, command):
    Path("scores.csv").write_text("confidence,correct\n0.9,1\n0.4,0\n")
    mine = Path("mine.jsonl")
    for content in LOOKALIKES:
        mine.write_text(content)
        ran = cli(*command, mine)
        assert (ran.code, mine.read_text()) == (2, content)
        assert "--overwrite" in ran.err
    assert cli(*command, mine, "--overwrite").code == 0
    assert mine.read_text() != LOOKALIKES[-1]


@pytest.mark.parametrize("command", WRITERS)
def test_not_even_overwrite_replaces_a_store(store, cli, command):
    Path("scores.csv").write_text("confidence,correct\n0.9,1\n0.4,0\n")
    assert cli(*command, "llmconf.db", "--overwrite").code == 2
    assert store.queue_size().fields == 0


def test_a_report_behind_a_link_is_replaced_with_its_permissions(store, cli):
    cli("report", "--no-advice", "real.html")
    Path("real.html").chmod(0o640)
    Path("link.html").symlink_to("real.html")
    assert cli("report", "--no-advice", "link.html").code == 0
    assert Path("link.html").is_symlink()
    assert Path("real.html").stat().st_mode & 0o777 == 0o640


def test_a_missing_file_is_named_plainly(cli):
    assert cli("assess", "none.csv").err == "llmconf: none.csv: No such file or directory\n"


def test_the_version_is_that_of_the_distribution(cli):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    assert cli("--version").out == f"llmconf {project['version']}\n"
