"""The peak memory of `llmconf run` as the input grows.

python benchmarks/run_memory.py [--documents 5000 50000] [--truth]

Documents and replies are synthetic. With --truth, `history` grows too, until it holds 50,000 fields.
"""

import argparse
import tempfile

import standin
from commands import run_invoices


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--documents", type=int, nargs="+", default=[5_000, 50_000])
    parser.add_argument("--truth", action="store_true")
    options = parser.parse_args()
    with standin.serve() as server:
        for count in options.documents:
            with tempfile.TemporaryDirectory() as folder:
                flags = ["--model", "openai:stand-in"]
                measured = run_invoices(count, *flags, folder=folder, server=server, truth=options.truth)
            print(f"{count:8,} documents {measured.megabytes:6.0f} MB {measured.seconds:7.1f} s")


if __name__ == "__main__":
    main()
