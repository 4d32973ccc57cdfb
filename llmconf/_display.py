"""An extraction as a table for the terminal, and with its evidence marked for a notebook."""

from html import escape
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from rich.cells import cell_len, set_cell_size

from llmconf._schema.equality import as_text
from llmconf._schema.paths import value_at

if TYPE_CHECKING:
    from llmconf.result import Extraction, FieldResult

_MOST_ROWS = 40
_CONTEXT = 400
"""Characters of a long text that are shown on each side of a mark."""
_TINTS = {"accept": "rgba(46,160,67,.25)", "review": "rgba(230,150,0,.35)"}
_HEADER = ("field", "value", "confidence", "decision", "why")


def _percent(confidence: float) -> str:
    """Rounded down, so that no doubt ever shows as 100%."""
    return f"{int(confidence * 1000) / 10:.1f}%"


def _title(result: "Extraction[Any]") -> str:
    return (
        f"{result.doc_class} {result.document_id}: {result.decision}, {_percent(result.confidence)} that all "
        f"is right ({result.calibration.status}, {result.samples_valid} of {result.samples_drawn} samples)"
    )


def _rows(result: "Extraction[Any]") -> tuple[list[tuple[str, ...]], list[str]]:
    """The table's cells and the notes under it. A long table keeps its least sure fields."""
    shown = set(sorted(result.fields, key=lambda path: result.fields[path].confidence)[:_MOST_ROWS])
    rows: list[tuple[str, ...]] = []
    for path, field in result.fields.items():
        if path in shown:
            listed = isinstance(value_at(result.raw, path), list) and isinstance(field.value, int)
            value = f"{field.value} row{'s' * (field.value != 1)}" if listed else as_text(field.value)
            decision = "audit" if field.audit else field.decision
            rows.append((path, value, _percent(field.confidence), decision, "; ".join(field.reasons[:2])))
    hidden = len(result.fields) - len(shown)
    notes = [f"and {hidden} surer fields"] if hidden else []
    return rows, notes + [f"warning: {warning}" for warning in result.warnings]


def _printable(text: str, width: int = 1000) -> str:
    """On one line, and without the control characters that could drive a terminal."""
    text = "".join(c if c.isprintable() else " " for c in " ".join(text.split()))
    return text if cell_len(text) <= width else set_cell_size(text, width - 1) + "…"


def as_table(result: "Extraction[Any]") -> str:
    rows, notes = _rows(result)
    limits = (40, 32, 10, 8, 90)
    cells = [
        [_printable(cell, most) for cell, most in zip(row, limits, strict=True)] for row in (_HEADER, *rows)
    ]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    lines = [_printable(_title(result))]
    for row in cells:
        row[2] = row[2].rjust(widths[2])
        lines.append("  ".join(["", *map(set_cell_size, row, widths)]).rstrip())
    return "\n".join([*lines, *(f"  {_printable(note)}" for note in notes)])


def as_html(result: "Extraction[Any]") -> str:
    rows, notes = _rows(result)
    left = 'style="text-align:left"'
    head = "".join(f"<th {left}>{name}</th>" for name in _HEADER)
    body = "".join(
        "<tr>" + "".join(f"<td {left}>{escape(cell)}</td>" for cell in row) + "</tr>" for row in rows
    )
    foot = "".join(f"<p>{escape(note)}</p>" for note in notes)
    page = _marked(result.text, result.fields) if result.text else ""
    # The two classes stop a notebook from reading "$5 ... $7" as mathematics.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><b>{escape(_title(result))}</b>'
        '<div style="display:flex;flex-wrap:wrap;gap:2em;align-items:flex-start">'
        f"<div><table><tr>{head}</tr>{body}</table>{foot}</div>"
        f'<pre style="white-space:pre-wrap;max-height:32em;max-width:48em;overflow:auto">{page}</pre>'
        "</div></div>"
    )


def _marked(text: str, fields: "dict[str, FieldResult]") -> str:
    opening: dict[int, list[str]] = {}
    cuts = {0, len(text)}
    for path, field in fields.items():
        # A list's span would cover its cells.
        if field.span and field.signals.grounding is not None:
            opening.setdefault(field.span[0], []).append(path)
            cuts.update(field.span)
    parts = []
    covering: list[str] = []
    for start, end in pairwise(sorted(cuts)):
        covering = [p for p in (*covering, *opening.get(start, ())) if (fields[p].span or (0, 0))[1] > start]
        piece = text[start:end]
        if covering:
            weakest = min((fields[path] for path in covering), key=lambda field: field.confidence)
            label = escape(", ".join(f"{path} {_percent(fields[path].confidence)}" for path in covering))
            style = f"background:{_TINTS[weakest.decision]};color:inherit"
            parts.append(f'<mark title="{label}" style="{style}">{escape(piece)}</mark>')
        elif len(piece) > 3 * _CONTEXT:
            parts.append(f"{escape(piece[:_CONTEXT])}\n[…]\n{escape(piece[-_CONTEXT:])}")
        else:
            parts.append(escape(piece))
    return "".join(parts)
