"""Make the recordings that `llmconf demo` replays.

    python scripts/demo/record.py --base-url http://127.0.0.1:8099/v1 --model SmolLM2-360M-Instruct

Needs Pillow, Tesseract, the DejaVu and Liberation fonts, and llama.cpp's server. Run it again to resume.
"""

import argparse
import gzip
import json
import tempfile
from pathlib import Path
from typing import Any

from contents import SCHEMAS, Content, invoice_or_receipt, order
from openai import OpenAI
from scanning import scan

import llmconf
from llmconf._demo import LABELLED_SHARE
from llmconf._documents import Document

SEED = 1
SETTINGS = {"temperature": 0.7, "max_tokens": 260}
DOCUMENTS = {"Invoice": 100, "Receipt": 100, "Order": 60}


def line_breaks(client: OpenAI) -> dict[str, int]:
    """A bias against the tokens that indent JSON, which would take a third of the time."""
    url = str(client.base_url.join("/tokenize"))
    gaps = ["\n" * lines + space * width for lines in (1, 2) for space in " \t" for width in range(21)]
    return {str(client.post(url, body={"content": gap}, cast_to=object)["tokens"][0]): -100 for gap in gaps}


def contents() -> list[Content]:
    short = [invoice_or_receipt(n, SEED) for n in range(DOCUMENTS["Invoice"] + DOCUMENTS["Receipt"])]
    return short + [order(n, SEED) for n in range(DOCUMENTS["Order"])]


def scanned_document(item: Content, out: Path) -> dict[str, Any]:
    """Scan a document. Only one that will reach the demo's queue keeps its image, to keep the wheel small."""
    scanned = scan(item, SEED)
    words = [
        [word.start, word.end, round(word.confidence, 3), word.page, [round(edge, 3) for edge in word.box]]
        for word in scanned.words
    ]
    document = {"text": scanned.text, "words": words}
    number = int(item.id.rpartition("-")[2])
    if number > round(DOCUMENTS[item.doc_class] * LABELLED_SHARE):
        document["file"] = f"pages/{item.id}.jpg"
        (out / document["file"]).write_bytes(scanned.file.content)
    return document


def record(client: Any, store: llmconf.Store, item: Content, out: Path, **settings: Any) -> dict:
    scanned = scanned_document(item, out)
    document = Document(scanned["text"], scanned["words"])
    result = client.extract(SCHEMAS[item.doc_class], document, document_id=item.id, **settings)
    samples = [sample.to_json() for sample in store.get(result.id).samples]
    return {"id": item.id, **scanned, "samples": samples, "truth": item.truth}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--base-url", required=True)
    parser.add_argument("--model", required=True)
    parser.add_argument("--documents", type=int, help="Stop after this many new documents.")
    parser.add_argument("--out", type=Path, default=Path(__file__).parents[2] / "fixtures" / "demo")
    options = parser.parse_args()

    (options.out / "pages").mkdir(parents=True, exist_ok=True)
    files = {name: options.out / f"{name.lower()}.jsonl.gz" for name in SCHEMAS}
    lines = {
        name: gzip.decompress(f.read_bytes()).splitlines() if f.exists() else [] for name, f in files.items()
    }
    done = {json.loads(line)["id"] for recorded in lines.values() for line in recorded}
    for name, schema in SCHEMAS.items():
        (options.out / f"{name.lower()}.schema.json").write_text(json.dumps(schema, indent=2) + "\n")

    plain = OpenAI(base_url=options.base_url, api_key="none")
    settings = SETTINGS | {"model": options.model, "logit_bias": line_breaks(plain)}
    with tempfile.TemporaryDirectory() as folder, llmconf.Store(Path(folder, "recording.db")) as store:
        for item in [item for item in contents() if item.id not in done][: options.documents]:
            # Quotes and scores for every row would make an order's replies several times as long.
            client = llmconf.wrap(plain, store=store, n_samples=5, evidence=item.doc_class != "Order")
            try:
                line = record(client, store, item, options.out, **settings)
            except llmconf.NoUsableSample as error:
                print(item.id, "is left out:", error, flush=True)
                continue
            lines[item.doc_class].append(json.dumps(line, ensure_ascii=False, separators=(",", ":")).encode())
            # Each line starts with its id. A document that is recorded again keeps its place in the demo.
            lines[item.doc_class].sort()
            partial = files[item.doc_class].with_suffix(".part")
            partial.write_bytes(gzip.compress(b"\n".join(lines[item.doc_class]) + b"\n", mtime=0))
            partial.replace(files[item.doc_class])
            print(item.id, flush=True)


if __name__ == "__main__":
    main()
