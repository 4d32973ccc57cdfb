import json
import os
import subprocess
import sys
import threading
from collections import Counter
from importlib.util import find_spec
from pathlib import Path

import pytest

from llmconf import Store
from tests.documents import pdfs
from tests.runs.provider import SCHEMA, invoice
from tests.store.conftest import postgres  # noqa: F401

EXAMPLE = Path(__file__).parents[2] / "examples" / "ray_data.py"


def write_lines(folder):
    (folder / "docs.jsonl").write_text("\n".join(json.dumps(invoice(number)) for number in range(60)))
    return "docs.jsonl"


def write_folder(folder):
    (folder / "scans").mkdir()
    for number in range(60):
        content = pdfs.pdf(pdfs.lines(50, 700, invoice(number)["text"].splitlines()))
        (folder / "scans" / f"d{number}.pdf").write_bytes(content)
    return "scans"


@pytest.mark.skipif(not find_spec("ray"), reason="needs the ray extra")
@pytest.mark.parametrize("write_documents", [write_lines, write_folder])
def test_two_workers_share_one_store_and_pay_once(provider, postgres, tmp_path, write_documents):  # noqa: F811
    (tmp_path / "schema.json").write_text(json.dumps(SCHEMA))
    documents = write_documents(tmp_path)
    # The cluster stays on loopback. Without this file, Ray asks the clouds' metadata services where it is.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("{}")
    local = {"RAY_ADDRESS": "local", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
    both = threading.Barrier(2)

    def rule(body):
        # Each worker has one request in flight, so this passes only if there are two.
        if not provider.paid:
            both.wait(120)

    provider.rule = rule
    options = ["--schema", "schema.json", "--model", "openai:m", "--store", postgres, "--concurrency", "1"]
    for _ in range(2):
        command = [sys.executable, EXAMPLE, documents, "out.jsonl", *options]
        subprocess.run(command, cwd=tmp_path, env=os.environ | local | {"HOME": str(tmp_path)}, check=True)
        lines = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
        assert sorted(line["document_id"] for line in lines) == sorted(f"d{n}" for n in range(60))
        assert Counter(provider.paid) == dict.fromkeys(range(60), 5)
    assert not both.broken
    with Store(postgres) as store:
        if write_documents is write_lines:
            assert store.fit()[0].documents == 60
        else:
            assert store.get(lines[0]["id"]).document.file.media_type == "application/pdf"
