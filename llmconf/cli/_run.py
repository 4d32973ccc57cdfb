"""`llmconf run`."""

import json
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from llmconf.cli import _run_options as shared
from llmconf.cli._conventions import DateOrderOption, DecimalOption, PercentOption
from llmconf.cli._options import DEFAULT_STORE, StoreOption
from llmconf.errors import InputError, StoreError

if TYPE_CHECKING:
    from llmconf.store._database import Database

app = typer.Typer()


@app.command()
def run(
    context: typer.Context,
    docs: Annotated[
        str, typer.Argument(metavar="DOCS", help="JSON Lines, plain or gzipped, a folder of OCR files, or -.")
    ],
    schema: Annotated[str, typer.Option(help="A JSON Schema file, or module:Class.")],
    doc_class: Annotated[str | None, typer.Option(help="By default, the schema's name.")] = None,
    truth: Annotated[
        str | None, typer.Option(metavar="FILE", help="Right answers in CSV, XLSX or JSON Lines.")
    ] = None,
    date_order: DateOrderOption = None,
    decimal: DecimalOption = None,
    percent: PercentOption = None,
    model: shared.ModelOption = None,
    samples: shared.SamplesOption = "5",
    temperature: shared.TemperatureOption = None,
    max_tokens: shared.MaxTokensOption = None,
    option: shared.ParametersOption = None,
    api: shared.ApiOption = None,
    no_evidence: shared.NoEvidenceOption = False,
    prompt_version: shared.PromptVersionOption = None,
    rules: shared.RulesOption = None,
    signals: shared.SignalsOption = None,
    borrow_from: shared.BorrowOption = None,
    concurrency: shared.ConcurrencyOption = 64,
    max_cost: shared.MaxCostOption = None,
    price: shared.PriceOption = None,
    dry_run: shared.DryRunOption = False,
    batch: shared.BatchOption = False,
    abandon_batches: shared.AbandonOption = False,
    store: StoreOption = DEFAULT_STORE,
    as_json: Annotated[bool, typer.Option("--json", help="Print the estimate of --dry-run as JSON.")] = False,
) -> None:
    """Score each document, and print one JSON line for each. Run again, it pays only for what is missing."""
    from llmconf._documents.sources import count_documents, read_documents
    from llmconf.cli._loading import load_schema
    from llmconf.cli._progress import Progress
    from llmconf.runs._runner import Runner
    from llmconf.store._database import Database

    task, driver = shared.task_of(context.params, load_schema(schema)), shared.driver_of(context.params)
    # A mistyped name fails here, before a store is made for it.
    read_documents(docs)
    if batch and not dry_run and not (Path(docs).is_file() or Path(docs).is_dir()):
        raise InputError("--batch reads the documents more than once, so it needs a file or a folder")
    labels = None
    if truth:
        from llmconf._labels.gold import read_truth
        from llmconf._spreadsheets import Conventions

        labels = read_truth(truth, task.schema, Conventions(date_order, decimal, percent))
    progress = Progress(lambda: count_documents(docs), driver.budget)
    with _if_there(store) if dry_run else Database(store, durable=False) as database:
        runner = Runner(database, task, labels)
        if dry_run:
            from llmconf.runs._estimate import estimate

            found = estimate(runner, read_documents(docs), driver.budget)
            for note in labels.report() if labels else ():
                progress.say(note)
            shared.show_estimate(found, as_json, progress.say)
        with (
            shared.reporting(progress.say, progress.close),
            closing(driver.lines(runner, lambda: read_documents(docs), progress.say)) as lines,
        ):
            for line in lines:
                print(json.dumps(line.to_dict()) + "\n", end="", flush=True)
                progress.count(line)
    for note in [*(labels.report() if labels else ()), *[f"{docs} has no documents"] * (not progress.done)]:
        progress.say(note)
    raise typer.Exit(int(bool(progress.failed)))


def _if_there(store: str) -> "Database":
    """A dry run makes no store."""
    from llmconf.store._database import Database

    database = Database(store, create=False)
    try:
        database.classes()
    except StoreError as error:
        if not str(error).startswith("no store"):
            raise
        return Database(":memory:")
    return database
