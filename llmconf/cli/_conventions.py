"""Options that say how to read ambiguous cells. Pass all three to `llmconf._spreadsheets.Conventions`."""

from typing import Annotated

import typer

DateOrderOption = Annotated[
    str | None, typer.Option("--date-order", metavar="dmy|mdy|ymd", help="How to read 03/04/2026.")
]
DecimalOption = Annotated[
    str | None, typer.Option("--decimal", metavar="point|comma", help="The decimal mark, as in 1.234.")
]
PercentOption = Annotated[
    str | None, typer.Option("--percent", metavar="points|fraction", help="Whether 15% is 15 or 0.15.")
]
