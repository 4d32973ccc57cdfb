"""Processor time to read a digital PDF and scanned pages, beside pdfplumber and bare RapidOCR.

Usage: python -m benchmarks.reading [--scans FOLDER] [--pages 6]. It needs pdfplumber and the `ocr` extra.
The PDF is synthetic, and so are the scans unless a folder of images is given. Exits 1 if a target is missed.
"""

import argparse
import io
import random
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import pdfplumber
import pypdfium2
from rapidocr import RapidOCR

from benchmarks.markdown import table
from llmconf._documents.reader.ocr_models import CORES
from tests.documents.pdfs import pdf, read, saved, text

PDF_PAGES, ROWS = 100, 45
MIN_PDF_SPEEDUP, MAX_OCR_RATIO = 5, 1.2
GOODS = ["rye loaf", "walnut cake", "oat biscuits", "lemon tart", "seeded roll", "almond slice"]


class Time(NamedTuple):
    processor: float
    wall: float


def timed(work: Callable[[], object]) -> Time:
    processor, wall = time.process_time(), time.perf_counter()
    work()
    return Time(time.process_time() - processor, time.perf_counter() - wall)


def statement_page(draw: random.Random, rows: int) -> str:
    cells = []
    for row in range(rows):
        y = 750 - 15 * row
        cells.append(text(40, y, f"2024-03-{draw.randint(1, 28):02}"))
        cells.append(text(130, y, " and ".join(draw.sample(GOODS, 2))))
        cells.append(text(400, y, f"REF{draw.randrange(10**6):06}"))
        cells.append(text(510, y, f"{draw.uniform(1, 999):.2f}"))
    return "".join(cells)


def plumber_words(content: bytes) -> int:
    words = 0
    with pdfplumber.open(io.BytesIO(content)) as document:
        for page in document.pages:
            words += len(page.extract_words())
            page.close()
    return words


def measure_pdf(draw: random.Random) -> bool:
    content = pdf(*(statement_page(draw, ROWS) for _ in range(PDF_PAGES)))
    words, their_words = len(read(content).words), []
    ours = timed(lambda: read(content)).processor
    theirs = timed(lambda: their_words.append(plumber_words(content))).processor
    table(
        f"A digital PDF of {PDF_PAGES} pages",
        ["Reader", "Words", "Processor seconds"],
        [["llmconf", words, f"{ours:.2f}"], ["pdfplumber's extract_words", their_words[0], f"{theirs:.2f}"]],
        f"llmconf is {theirs / ours:.1f} times as fast. The target is {MIN_PDF_SPEEDUP}.",
    )
    return theirs / ours >= MIN_PDF_SPEEDUP


def synthetic_scans(draw: random.Random, count: int) -> list[bytes]:
    document = pypdfium2.PdfDocument(pdf(*(statement_page(draw, ROWS // 3) for _ in range(count))))
    return [saved(page.render(2).to_pil(), "PNG") for page in document]


def measure_ocr(scans: list[bytes]) -> bool:
    engine = RapidOCR(params={"Global.log_level": "critical"})
    # The first page loads the models.
    engine(scans[0])
    read(scans[0])
    with ThreadPoolExecutor(4 * CORES) as threads:
        times = {
            "Bare RapidOCR": timed(lambda: list(map(engine, scans))),
            "llmconf, one file at a time": timed(lambda: list(map(read, scans))),
            f"llmconf, from {4 * CORES} threads": timed(lambda: list(threads.map(read, scans))),
        }
    bare, *ours = times.values()
    ratio = max(taken.processor for taken in ours) / bare.processor
    table(
        f"OCR of {len(scans)} pages on {CORES} cores",
        ["Reader", "Processor seconds a page", "Wall seconds a page"],
        [[name, *(f"{seconds / len(scans):.2f}" for seconds in taken)] for name, taken in times.items()],
        f"llmconf takes {ratio:.2f} times the processor time. The target is at most {MAX_OCR_RATIO}.",
    )
    return ratio <= MAX_OCR_RATIO


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scans", type=Path, help="a folder of images, of which the first few are read")
    parser.add_argument("--pages", type=int, default=6, help="how many scans to read")
    options = parser.parse_args()
    draw = random.Random(0)
    if options.scans:
        scans = [path.read_bytes() for path in sorted(options.scans.iterdir())[: options.pages]]
    else:
        scans = synthetic_scans(draw, options.pages)
    met = [measure_pdf(draw), measure_ocr(scans)]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
