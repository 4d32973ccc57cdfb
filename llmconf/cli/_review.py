"""`llmconf review`."""

from contextlib import suppress
from importlib.util import find_spec
from typing import Annotated

import typer

from llmconf.cli._conventions import DateOrderOption, DecimalOption, PercentOption
from llmconf.cli._options import DEFAULT_STORE, AnyClassOption, StoreOption
from llmconf.errors import LlmconfError

app = typer.Typer()


@app.command()
def review(
    doc_class: AnyClassOption = None,
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The port to listen on. 0 picks a free one.")
    ] = 0,
    date_order: DateOrderOption = None,
    decimal: DecimalOption = None,
    percent: PercentOption = None,
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Serve the review queue as a page on this machine."""
    if find_spec("flask") is None:
        raise LlmconfError("the review page needs Flask: install the extra llmconf-extract[review]")
    # Imported here, since Flask is optional and the other commands should start quickly.
    from llmconf._review.server import listen
    from llmconf._spreadsheets import Conventions
    from llmconf.store._database import open_database

    with open_database(store, create=False) as database:
        server, url = listen(database, doc_class, port, Conventions(date_order, decimal, percent))
        documents, fields = database.queue_size(doc_class)
        print(f"Open {url}")
        print(f"Documents waiting: {documents:,}. Fields: {fields:,}. Ctrl-C stops the page.", flush=True)
        with suppress(KeyboardInterrupt):
            server.serve_forever()
