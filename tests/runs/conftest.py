import json
import subprocess
import sys
from pathlib import Path

import pytest

from llmconf import Store
from tests.runs.provider import SCHEMA, Provider, serve


@pytest.fixture
def provider(monkeypatch):
    with Provider() as server:
        serve(server)
        for sdk, path in (("OPENAI", "/v1"), ("ANTHROPIC", "")):
            monkeypatch.setenv(f"{sdk}_BASE_URL", server.url + path)
            monkeypatch.setenv(f"{sdk}_API_KEY", "test-key-0123456789abcdef")
        monkeypatch.delenv("ANTHROPIC_AUTH_TOKEN", raising=False)
        yield server
        server.shutdown()


def _write_input(documents, options):
    lines = [line if isinstance(line, str) else json.dumps(line) for line in documents]
    Path("docs.jsonl").write_text("\n".join(lines) + "\n")
    return ["run", "docs.jsonl", "--schema", "schema.json", *map(str, options)]


@pytest.fixture
def run(cli, monkeypatch):
    """Run `llmconf run` on these documents. The result also has the parsed output, as `lines`."""
    Path("schema.json").write_text(json.dumps(SCHEMA))
    monkeypatch.setattr(sys, "path", list(sys.path))

    def command(documents, *options):
        ran = cli(*_write_input(documents, options))
        ran.lines = [json.loads(line) for line in ran.out.splitlines() if line.startswith("{")]
        return ran

    yield command
    sys.modules.pop("mine", None)


@pytest.fixture
def spawn(run):
    """Start `llmconf run` in a process of its own."""
    started = []

    def command(documents, *options, flags=()):
        line = [sys.executable, *flags, "-m", "llmconf", *_write_input(documents, options)]
        started.append(subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True))
        return started[-1]

    yield command
    for process in started:
        with process:
            process.kill()


@pytest.fixture
def store(cli):
    with Store("llmconf.db") as opened:
        yield opened
