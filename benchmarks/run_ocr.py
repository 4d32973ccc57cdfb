"""How many cores `llmconf run` keeps busy on a folder of scans, and what a second run takes.

python benchmarks/run_ocr.py SCANS [--pages 12]

SCANS is a folder of images. It needs the `ocr` extra. The model is a stand-in that answers at once.
"""

import argparse
import json
import os
import shutil
import tempfile
from pathlib import Path

import standin
from commands import measure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scans", type=Path)
    parser.add_argument("--pages", type=int, default=12)
    options = parser.parse_args()
    images = sorted(options.scans.iterdir())[: options.pages]
    command = ["run", "scans", "--schema", "schema.json", "--model", "openai:stand-in"]
    with tempfile.TemporaryDirectory() as folder, standin.serve(delay=0) as server:
        Path(folder, "schema.json").write_text(json.dumps(standin.Invoice.model_json_schema()))
        Path(folder, "scans").mkdir()
        for image in images:
            shutil.copy(image, Path(folder, "scans"))
        print(f"{len(images)} scans on {os.cpu_count()} cores")
        print(f"{'':12}{'seconds':>9}{'processor':>11}{'cores busy':>12}{'peak MB':>9}")
        for name in ("first run", "second run"):
            measured = measure(*command, folder=folder, server=server)
            times = f"{measured.seconds:9.1f}{measured.processor_seconds:11.1f}"
            cores_busy = measured.processor_seconds / measured.seconds
            print(f"{name:12}{times}{cores_busy:12.2f}{measured.megabytes:9.0f}")


if __name__ == "__main__":
    main()
