"""`llmconf fit`."""

import gc
import json
from typing import TYPE_CHECKING

import typer

from llmconf.cli._options import DEFAULT_STORE, AnyClassOption, JsonOption, StoreOption

if TYPE_CHECKING:
    from llmconf.training._fit import FitReport

app = typer.Typer()

_VERSION_DIGITS = 8
"""Enough of a pipeline's version to tell it from the others of its class."""

_RARE_GARBAGE_COLLECTION = (200_000, 50, 50)
"""A fit keeps millions of small objects, which the collector would by default walk again and again."""


@app.command()
def fit(
    doc_class: AnyClassOption = None, store: StoreOption = DEFAULT_STORE, as_json: JsonOption = False
) -> None:
    """Fit calibrators on the recorded outcomes, and activate those that do better on held-out documents."""
    # This is imported here, so that other commands start without it.
    from llmconf import Store

    gc.set_threshold(*_RARE_GARBAGE_COLLECTION)
    with Store(store, create=False) as opened:
        reports = opened.fit(doc_class)
    if as_json:
        print(json.dumps([report.to_dict() for report in reports]))
    elif reports:
        print("\n\n".join(map(describe, reports)))
    else:
        print("The store has no extractions, so there is nothing to fit.")


def describe(report: "FitReport") -> str:
    title = pipeline_title(report.doc_class, report.pipeline.model, report.pipeline.version)
    if report.fields:
        title += f": {report.documents:,} documents, {report.fields:,} labelled fields"
    lines = [title]
    if report.before and report.after:
        lines.append(f"{'held out':<10}{'before':>8}{'after':>8}")
        for name, key in (("Brier", "brier"), ("ECE", "ece"), ("AUROC", "auroc")):
            lines.append(f"{name:<10}{_cell(report.before[key])}{_cell(report.after[key])}")
    lines.append(report.message)
    if report.threshold:
        lines.append(report.threshold)
    return "\n  ".join(lines)


def pipeline_title(doc_class: str, model: str, pipeline_version: str) -> str:
    return f"{doc_class} ({model}, pipeline {pipeline_version[:_VERSION_DIGITS]})"


def _cell(figure: float | None) -> str:
    return f"{'n/a':>8}" if figure is None else f"{figure:8.4f}"
