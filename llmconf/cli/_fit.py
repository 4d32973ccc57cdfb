"""`llmconf fit`."""

import gc
import json
from typing import TYPE_CHECKING

import typer

from llmconf.cli._options import DEFAULT_STORE, AnyClassOption, JsonOption, StoreOption

if TYPE_CHECKING:
    from llmconf.training._fit import FitReport

app = typer.Typer()


@app.command()
def fit(
    doc_class: AnyClassOption = None, store: StoreOption = DEFAULT_STORE, as_json: JsonOption = False
) -> None:
    """Fit calibrators on the recorded outcomes, and activate those that do better on held-out documents."""
    from llmconf import Store

    # A fit keeps millions of small objects, and the collector would walk them again and again.
    gc.set_threshold(200_000, 50, 50)
    with Store(store, create=False) as opened:
        reports = opened.fit(doc_class)
    if as_json:
        print(json.dumps([report.to_dict() for report in reports]))
    else:
        print(
            "\n\n".join(map(describe, reports)) or "The store has no extractions, so there is nothing to fit."
        )


def describe(report: "FitReport") -> str:
    title = f"{report.doc_class} ({report.pipeline.model}, pipeline {report.pipeline.version[:8]})"
    lines = [
        f"{title}: {report.documents:,} documents, {report.fields:,} labelled fields"
        if report.fields
        else title
    ]
    if report.before and report.after:
        lines.append(f"  {'held out':<10}{'before':>8}{'after':>8}")
        for name in ("Brier", "ECE", "AUROC"):
            figures = (side.get(name.lower()) for side in (report.before, report.after))
            lines.append(
                f"  {name:<10}" + "".join(f"{'n/a':>8}" if f is None else f"{f:8.4f}" for f in figures)
            )
    return "\n".join([*lines, *(f"  {line}" for line in (report.message, report.threshold) if line)])
