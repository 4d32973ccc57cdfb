"""Time the review page in Chromium, and export and import, on synthetic records.

python benchmarks/review.py [--documents 5000]
"""

import argparse
import json
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, Page, sync_playwright

sys.path.insert(0, str(Path(__file__).parents[1]))

from llmconf._review.exporting import export_outcomes
from llmconf._review.importing import import_outcomes
from llmconf.store import Record
from llmconf.store._database import Database
from tests.documents import pdfs
from tests.offline.loopback_only import CHROMIUM_ARGUMENTS
from tests.review.documents import RECEIPT_PAGE, all_but, placed, schema_of, span_of
from tests.review.running import RunningServer
from tests.store.records import make_record, record_outcome, saved

ANSWERS = 40
ROWS_ON_A_PAGE = 60

# Each time is from the key's own timestamp to just after the frame in which the change is painted.
STOPWATCH = """() => {
    const painted = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    const saved = () => new Promise((done) => {
        const watch = new MutationObserver(() => {
            if (document.body.ariaBusy === "true") return;
            watch.disconnect();
            done();
        });
        watch.observe(document.body, { attributes: true });
    });
    addEventListener("keydown", ({ key, timeStamp }) => {
        if (key !== "Enter") return;
        const since = () => performance.now() - timeStamp;
        window.times = Promise.all([painted().then(since), saved().then(painted).then(since)]);
    });
}"""
UNTIL_MARKED = """async () => {
    while (!document.querySelector(".box.now")) await new Promise(requestAnimationFrame);
    return performance.now();
}"""


def seconds(work: Callable[..., object], *args: object, **options: object) -> float:
    start = time.perf_counter()
    work(*args, **options)
    return time.perf_counter() - start


@contextmanager
def reviewing(browser: Browser, record: Record, confirmed: list[str]) -> Iterator[Page]:
    with tempfile.TemporaryDirectory() as folder, Database(f"{folder}/store.db") as database:
        database.save(record)
        record_outcome(database, record.result.id, confirmed=confirmed)
        server = RunningServer(database)
        try:
            with browser.new_page(viewport={"width": 1366, "height": 768}) as page:
                page.goto(server.url)
                yield page
        finally:
            server.stop()


def table_record(row_count: int) -> Record:
    """A PDF with a table of four columns, whose every cell waits for review."""
    rows = [
        {"name": f"Item-{n}.", "quantity": 10_000 + n, "price": 20_000.25 + n, "amount": 30_000.75 + n}
        for n in range(row_count)
    ]
    lines = ["   ".join(map(str, row.values())) for row in rows]
    pages = [lines[start : start + ROWS_ON_A_PAGE] for start in range(0, row_count, ROWS_ON_A_PAGE)]
    document = pdfs.read(pdfs.pdf(*(pdfs.lines(60, 760, page) for page in pages)))
    number = {"type": "number"}
    row = schema_of(name={"type": "string"}, quantity={"type": "integer"}, price=number, amount=number)
    schema = schema_of(items={"type": "array", "items": row})
    record = make_record(raw={"items": rows}, schema=schema, text=document.text, document=document)
    for path, field in record.result.fields.items():
        if path != "items":
            field.span = span_of(str(field.value), document.text)
    return record


def time_answers(browser: Browser, row_count: int) -> None:
    # It is nearly finished, which is when an action has the most to read and send.
    confirmed = [f"items[{n}]" for n in range(row_count - ANSWERS // 4)]
    with reviewing(browser, table_record(row_count), confirmed) as page:
        page.evaluate(UNTIL_MARKED)
        page.evaluate(STOPWATCH)
        times = []
        for number in range(ANSWERS):
            page.keyboard.type("7" if number % 2 else "")
            page.keyboard.press("Enter")
            times.append(page.evaluate("() => window.times"))
    for name, column in zip(("the answer shows", "it shows as saved"), zip(*times, strict=True), strict=True):
        median, slow = statistics.median(column), statistics.quantiles(column, n=20)[-1]
        print(
            f"{row_count:5,} rows: {name:17} in {median:4.0f} ms (median), {slow:4.0f} ms (95th percentile)"
        )


def time_long_pdf(browser: Browser) -> None:
    filler = [f"Clause {n} holds for as long as both of the parties agree to it" for n in range(40)]
    contents = [pdfs.lines(60, 760, filler)] * 100
    contents[86] = RECEIPT_PAGE
    record = placed(document=pdfs.read(pdfs.pdf(*contents)), accepted=all_but("total"))
    with reviewing(browser, record, []) as page:
        marked = page.evaluate(UNTIL_MARKED)
    print(f"100 pages: from the address to the marked value on page 87 in {marked:.0f} ms")


def time_files(documents: int) -> None:
    with tempfile.TemporaryDirectory() as folder, Database(f"{folder}/store.db") as database:
        for number in range(documents):
            saved(database, str(number))
        print(f"{database.queue_size().fields:,} waiting fields")
        for suffix in (".csv", ".xlsx", ".jsonl"):
            path = Path(folder, f"queue{suffix}")
            print(f"export {suffix:7}{seconds(export_outcomes, database, path):6.2f} s")
        lines = (json.loads(line) | {"verdict": "ok"} for line in path.read_text().splitlines())
        path.write_text("\n".join(map(json.dumps, lines)))
        print(f"import {suffix:7}{seconds(import_outcomes, database, path):6.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--documents", type=int, default=300)
    options = parser.parse_args()
    with (
        sync_playwright() as driver,
        driver.chromium.launch(executable_path=shutil.which("chromium"), args=CHROMIUM_ARGUMENTS) as chromium,
    ):
        for size in (10, 120, 1000):
            time_answers(chromium, size)
        time_long_pdf(chromium)
    time_files(options.documents)
