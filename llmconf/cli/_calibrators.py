"""`llmconf calibrators list|export|import|rollback`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from llmconf._output import write_output
from llmconf.cli._options import DEFAULT_STORE, AnyClassOption, JsonOption, StoreOption

app = typer.Typer()
versions = typer.Typer(no_args_is_help=True)
app.add_typer(versions, name="calibrators", help="List, export, import and roll back calibrator versions.")


@versions.command("list")
def list_(
    doc_class: AnyClassOption = None, store: StoreOption = DEFAULT_STORE, as_json: JsonOption = False
) -> None:
    """Every version, oldest first."""
    from llmconf.store._database import open_database
    from llmconf.training.versions import list_versions

    with open_database(store, create=False) as database:
        found = list_versions(database, doc_class)
    if as_json:
        print(json.dumps(found))
    else:
        print("\n".join(map(_line, found)) or "There are no calibrators yet. Run `llmconf fit`.")


@versions.command()
def export(
    version: Annotated[int, typer.Argument(help="As `llmconf calibrators list` shows it.")],
    file: Annotated[Path | None, typer.Argument(help="The file to write; the same as --output.")] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Default: standard output.")] = None,
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Write a version as plain JSON, with no document values."""
    from llmconf.store._database import open_database
    from llmconf.training.versions import export_version

    with open_database(store, create=False) as database:
        text = json.dumps(export_version(database, version))
    if target := file or output:
        write_output(target, text + "\n")
    print(f"Wrote {target}" if target else text)


@versions.command("import")
def import_(file: Path, store: StoreOption = DEFAULT_STORE, as_json: JsonOption = False) -> None:
    """Activate an exported calibrator as a new version."""
    from llmconf.store._database import open_database
    from llmconf.training.versions import import_version, summary

    with open_database(store) as database:
        _announce(summary(import_version(database, file)), as_json)
    if not as_json:
        print("Past reviews are not in the file, so scores can differ at first. Watch `llmconf monitor`.")


@versions.command()
def rollback(
    version: Annotated[int | None, typer.Argument(help="Default: the one before the active one.")] = None,
    doc_class: AnyClassOption = None,
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonOption = False,
) -> None:
    """Activate an earlier version, with a threshold for today's policy."""
    from llmconf.store._database import open_database
    from llmconf.training.versions import roll_back, summary

    with open_database(store, create=False) as database:
        _announce(summary(roll_back(database, version, doc_class=doc_class)), as_json)


def _line(found: dict[str, Any]) -> str:
    brier = "" if found["brier"] is None else f", held-out Brier {found['brier']:.4f}"
    return (
        f"{found['version']:>4}  {'active' if found['active'] else '':6}  {found['created_at'][:10]}  "
        f"{found['doc_class']} ({found['model']}, pipeline {found['pipeline'][:8]}): "
        f"{found['documents']} documents{brier}"
    )


def _announce(found: dict[str, Any], as_json: bool) -> None:
    routing = found["threshold"]["message"] if found["threshold"] else "No threshold is set."
    print(
        json.dumps(found)
        if as_json
        else f"{found['doc_class']}: version {found['version']} is active. {routing}"
    )
