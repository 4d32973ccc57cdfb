"""`llmconf forget` and `llmconf prune`."""

import json
import re
from datetime import timedelta
from typing import Annotated

import typer

from llmconf.cli._options import DEFAULT_STORE, JsonOption, StoreOption
from llmconf.errors import InputError

app = typer.Typer()

_UNITS = {"h": "hours", "d": "days", "": "days", "w": "weeks"}


@app.command()
def forget(
    document_ids: Annotated[list[str], typer.Argument(help="The `document_id` of each result.")],
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonOption = False,
) -> None:
    """Erase documents from the store: their text, samples, results and outcomes."""
    from llmconf.store._database import open_database

    with open_database(store, create=False) as database:
        unknown = [name for name in document_ids if not database.holds(name)]
        removed = database.forget(*document_ids)
    print(json.dumps({"extractions": removed, "unknown": unknown}) if as_json else _erased(removed))
    if unknown:
        # A mistyped id must not pass for an erased document.
        typer.echo(f"llmconf: the store had no document with id {', '.join(map(repr, unknown))}", err=True)
        raise typer.Exit(1)


@app.command()
def prune(
    older_than: Annotated[str, typer.Option(metavar="AGE", help="Such as 90d, 12w or 36h.")],
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonOption = False,
) -> None:
    """Erase extractions past an age, with their outcomes. Calibrators stay."""
    from llmconf.store._database import open_database

    age = re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?(?:(h)(?:ours?)?|(d)(?:ays?)?|(w)(?:eeks?)?)?", older_than)
    if not age:
        raise InputError(f"--older-than takes an age such as 90d, 12w or 36h, not {older_than!r}")
    with open_database(store, create=False) as database:
        removed = database.prune(timedelta(**{_UNITS[age[2] or age[3] or age[4] or ""]: float(age[1])}))
    print(json.dumps({"extractions": removed}) if as_json else _erased(removed))


def _erased(count: int) -> str:
    return f"Erased {count:,} extraction{'s' * (count != 1)}."
