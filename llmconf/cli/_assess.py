"""`llmconf assess`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from llmconf._output import write_output
from llmconf.cli._conventions import DecimalOption
from llmconf.cli._options import JsonOption

if TYPE_CHECKING:
    from llmconf._assess import Assessment

app = typer.Typer()


@app.command()
def assess(
    file: Annotated[Path, typer.Argument(help="CSV, XLSX or JSON Lines with `confidence` and `correct`.")],
    save: Annotated[Path | None, typer.Option(help="Write the chosen map here, as JSON.")] = None,
    bins: Annotated[int, typer.Option(min=1, max=1000, help="For the curve, ECE and MCE.")] = 10,
    equal_width: Annotated[bool, typer.Option("--equal-width", help="In place of equal-mass bins.")] = False,
    decimal: DecimalOption = None,
    store: Annotated[
        str | None, typer.Option(hidden=True, help="Taken like any command's, and unused.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Measure any system's confidence scores, and find the map that calibrates them."""
    from llmconf._assess import assess

    found = assess(file, bins=bins, strategy="width" if equal_width else "mass", decimal=decimal)
    if save:
        write_output(save, json.dumps(found.choice.map.to_json(), indent=2) + "\n")
    print(json.dumps(found.to_dict()) if as_json else _text(found) + (f"\nWrote {save}" if save else ""))


def _text(found: "Assessment") -> str:
    before = found.before
    lines = [
        f"{before.count:,} labels: {before.accuracy:.1%} right, mean confidence {before.mean_confidence:.1%}",
        "",
    ]
    lines.append(_row("", "Brier", "ECE", "noise", "MCE", "AUROC", "AURC"))
    for name, side in (("raw score", before), ("held out", found.after)):
        lines.append(_row(name, side.brier, side.ece, side.noise_floor.mean, side.mce, side.auroc, side.aurc))
    lines += ["", _row("raw score", "labels", "stated", "right", "95% from", "to")]
    for part in before.curve.bins:
        span = f"{part.start:.3f} to {part.end:.3f}"
        lines.append(_row(span, part.count, part.confidence, part.accuracy, part.low, part.high))
    if found.fields:
        lines += ["", _row("field", "labels", "stated", "right", "ECE", "AUROC")]
        lines += [
            _row(f.field, f.labels, f.mean_confidence, f.accuracy, f.ece, f.auroc) for f in found.fields
        ]
    by_bins = ", ".join(f"{error:.3f} in {bins}" for bins, error in before.ece_by_bins.items())
    briers = ", ".join(f"{method} {brier:.4f}" for method, brier in found.choice.briers.items())
    return "\n".join(
        [*lines, "", f"Raw ECE: {by_bins} bins.", f"Brier: {briers}.", found.choice.reason, *found.notes]
    )


def _row(name: str, *cells: float | str | None) -> str:
    texts = (
        f"{cell:.4f}" if isinstance(cell, float) else "-" if cell is None else str(cell) for cell in cells
    )
    return f"{name:<20}" + "".join(f"{text:>10}" for text in texts)
