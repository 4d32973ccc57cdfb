"""`llmconf run`: parse the options, call `llmconf.runs.run`, and print its results."""

import json
from typing import Annotated

import typer

from llmconf.cli._conventions import DateOrderOption, DecimalOption, PercentOption
from llmconf.cli._options import DEFAULT_STORE, StoreOption
from llmconf.cli._run_options import RunOptions, TruthOptions, with_run_options

app = typer.Typer()


@app.command()
@with_run_options
def run(
    options: RunOptions,
    docs: Annotated[
        str,
        typer.Argument(
            metavar="DOCS",
            help="A folder of PDFs, images or OCR files, one such file, JSON Lines, a JSON array, or -.",
        ),
    ],
    schema: Annotated[str, typer.Option(help="A JSON Schema file, or module:Class.")],
    doc_class: Annotated[str | None, typer.Option(help="By default, the schema's name.")] = None,
    truth: Annotated[
        str | None, typer.Option(metavar="FILE", help="Right answers in CSV, XLSX or JSON Lines.")
    ] = None,
    date_order: DateOrderOption = None,
    decimal: DecimalOption = None,
    percent: PercentOption = None,
    store: StoreOption = DEFAULT_STORE,
    as_json: Annotated[bool, typer.Option("--json", help="Print the estimate of --dry-run as JSON.")] = False,
) -> None:
    """Score each document, and print one JSON line for each. Run again, it pays only for what is missing."""
    # Every command loads this file, and the others should not wait for these imports.
    from llmconf._documents.sources import count_documents
    from llmconf.cli._loading import load_schema
    from llmconf.cli._progress import Progress, exit_with_estimate, print_message

    results = options.make_run(
        docs,
        load_schema(schema),
        store,
        schema_name=schema,
        doc_class=doc_class,
        on_message=print_message,
        truth=TruthOptions(truth, date_order, decimal, percent),
    )
    if options.dry_run:
        exit_with_estimate(results, as_json)
    progress = Progress(lambda: count_documents(docs), results if options.model else None)
    with progress.reporting(), results:
        for result in results:
            # One write for each line, so that an interrupt cannot come between the line and its end.
            print(json.dumps(result.to_dict()) + "\n", end="", flush=True)
            progress.count(result)
    for warning in results.truth_warnings():
        print_message(warning)
    if not progress.done:
        print_message(f"{docs} has no documents")
    raise typer.Exit(1 if progress.failed else 0)
