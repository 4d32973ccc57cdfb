"""`llmconf threshold`."""

import json
from typing import Annotated

import typer

from llmconf.cli._options import DEFAULT_STORE, ClassOption, JsonOption, StoreOption
from llmconf.errors import InputError

app = typer.Typer()


@app.command()
def threshold(
    doc_class: ClassOption,
    max_error: Annotated[
        float | None,
        typer.Option(help="The largest share of accepted fields that may be wrong, such as 0.02."),
    ] = None,
    per: Annotated[
        str, typer.Option(metavar="field|document", help="Accept single fields, or only whole documents.")
    ] = "field",
    field_limit: Annotated[
        list[str] | None,
        typer.Option(metavar="FIELD=RATE", help="A tighter limit for one field. Repeatable."),
    ] = None,
    review_cost: Annotated[float | None, typer.Option(help="What one review costs.")] = None,
    error_cost: Annotated[float | None, typer.Option(help="What one accepted error costs.")] = None,
    audit_rate: Annotated[
        float, typer.Option(help="The share of accepted fields reviewed at random.")
    ] = 0.02,
    seed: Annotated[int, typer.Option(help="Decides which fields the audit draws.")] = 0,
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonOption = False,
) -> None:
    """Set what a class accepts without review: a largest error rate, held at 95% confidence, or two costs."""
    from llmconf.store._database import open_database
    from llmconf.training._policies import set_threshold

    with open_database(store, create=False) as database:
        found = set_threshold(
            database,
            doc_class,
            max_error=max_error,
            per=per,  # type: ignore[arg-type]  # the policy checks it
            field_limits=_limits(field_limit or []),
            review_cost=review_cost,
            error_cost=error_cost,
            audit_rate=audit_rate,
            seed=seed,
        )
    summary = {"doc_class": doc_class, "qualifies": found.qualifies, "review_load": found.review_load}
    print(json.dumps(summary | found.to_json()) if as_json else f"{doc_class}: {found.message}")


def _limits(options: list[str]) -> dict[str, float]:
    limits: dict[str, float] = {}
    for option in options:
        name, _, rate = option.rpartition("=")
        try:
            limit = float(rate if name else "")
        except ValueError:
            raise InputError(f"--field-limit takes FIELD=RATE, such as total=0.005, not {option!r}") from None
        if limits.setdefault(name, limit) != limit:
            raise InputError(f"{name!r} is given two limits")
    return limits
