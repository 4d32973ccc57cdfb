"""Options that several commands share."""

from typing import Annotated

import typer

DEFAULT_STORE = "llmconf.db"

StoreOption = Annotated[
    str, typer.Option("--store", envvar="LLMCONF_STORE", help="A SQLite file or a PostgreSQL URL.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
ClassOption = Annotated[str, typer.Option("--doc-class", help="The document class.")]
AnyClassOption = Annotated[str | None, typer.Option("--doc-class", help="Only this document class.")]
OverwriteOption = Annotated[bool, typer.Option("--overwrite", help="Replace the file, whatever it holds.")]
