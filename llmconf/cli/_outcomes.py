"""`llmconf outcomes export` and `llmconf outcomes import`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from llmconf.cli._checks import RulesOption, SchemaOption, load_checks
from llmconf.cli._conventions import DateOrderOption, DecimalOption, PercentOption
from llmconf.cli._options import DEFAULT_STORE, AnyClassOption, JsonOption, OverwriteOption, StoreOption

app = typer.Typer()
outcomes = typer.Typer(
    help="Send the review queue to a file, and take the answers back.", no_args_is_help=True
)
app.add_typer(outcomes, name="outcomes")

FileArgument = Annotated[Path, typer.Argument(help="A .csv, .xlsx or .jsonl file.")]


@outcomes.command()
def export(
    file: FileArgument,
    doc_class: AnyClassOption = None,
    overwrite: OverwriteOption = False,
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonOption = False,
) -> None:
    """Write a row for each field that waits for review, with blank `verdict` and `correction` columns."""
    # Imported here, so that the other commands and --help start quickly.
    from llmconf._review.exporting import export_outcomes
    from llmconf.store._database import open_database

    with open_database(store, create=False) as database:
        count = export_outcomes(database, file, doc_class=doc_class, overwrite=overwrite)
    if as_json:
        print(json.dumps({"file": str(file), "fields": count}))
        return
    noun = "field" if count == 1 else "fields"
    print(f"Wrote {count:,} {noun} to {file}.")
    if count:
        print(
            'Put "ok" under verdict, or the right value under correction. Then run `llmconf outcomes import`.'
        )


@outcomes.command("import")
def import_(
    file: FileArgument,
    source: Annotated[
        str | None, typer.Option(metavar="gold|feedback", help="By default it follows each field's routing.")
    ] = None,
    date_order: DateOrderOption = None,
    decimal: DecimalOption = None,
    percent: PercentOption = None,
    reviewer: Annotated[str | None, typer.Option(metavar="NAME", help="Who filled in the file.")] = None,
    schema: SchemaOption = None,
    rules: RulesOption = None,
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonOption = False,
) -> None:
    """Record a file's answers, all or none.

    A verdict is ok, wrong (with a correction), empty (no such value in the
    document) or remove (no such row). A blank row stays unlabelled.
    """
    # Imported here, so that the other commands and --help start quickly.
    from llmconf._review.importing import import_outcomes
    from llmconf.store._database import open_database

    with open_database(store, create=False) as database:
        report = import_outcomes(
            database,
            file,
            source=source,
            date_order=date_order,
            decimal=decimal,
            percent=percent,
            reviewer=reviewer,
            checks=load_checks(schema, rules),
        )
        documents = {
            name: database.get_labelled(name, contents=False).record.result.document_id
            for name in report.broken_rules
        }
    if as_json:
        print(json.dumps(asdict(report)))
        return
    print(
        f"Answered rows: {report.answered:,}. Outcomes new or changed: {report.changed:,}. "
        f"Blank rows, left unlabelled: {report.blank:,}."
    )
    if report.broken_rules:
        print("These corrections are recorded, but look at them again:")
    for name, broken in report.broken_rules.items():
        for rule in broken:
            print(f"  {documents[name]}: {rule.message}")
    if report.changed:
        print("Run `llmconf fit` to use them.")
