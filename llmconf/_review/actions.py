"""What each of a reviewer's actions means as an answer."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from llmconf._labels.answers import find_entry, nest
from llmconf._review.queue import shown
from llmconf._review.view import inputs
from llmconf._schema import Node
from llmconf._schema.nodes import entries
from llmconf._spreadsheets import AmbiguousCell, Conventions, read_cell
from llmconf.errors import InputError
from llmconf.store import Answer
from llmconf.store._records import Changes, Labelled


class Action(BaseModel, strict=True, hide_input_in_errors=True):
    verb: Literal[
        "confirm", "confirm_row", "pick", "type", "empty", "fill", "drop_added", "remove", "restore"
    ]
    path: str
    text: str = ""
    index: Annotated[int, Field(ge=0)] = 0
    cells: dict[str, str] = {}


def to_answer(known: Labelled, action: Action, conventions: Conventions) -> Answer | Changes:
    """An answer to record, or outcomes to take away."""
    path, node, value = find_entry(known.record, action.path)
    inside = [cell for cell, _, _ in entries(node, value, path)]
    added = list(known.outcomes[path].missing) if path in known.outcomes else []
    match action.verb:
        case "confirm":
            return Answer(confirmed=[path])
        case "confirm_row":
            return Answer(confirmed=sorted({*inside} & {*known.pending}))
        case "pick":
            entry = known.record.result.fields.get(path)
            if entry is None or node.item or action.index >= len(entry.alternatives):
                raise InputError("this field has no such alternative")
            return Answer({path: entry.alternatives[action.index].value})
        case "type":
            same = action.text == shown(value)
            return (
                Answer(confirmed=[path]) if same else Answer({path: _typed(action.text, node, conventions)})
            )
        case "empty" | "remove":
            return Answer({path: None})
        case "restore":
            return dict.fromkeys(inside)
        case "fill":
            typed = {
                name: _typed(action.cells.get(name, ""), part, conventions, name)
                for name, part in inputs(node.item or node)
            }
            if all(cell is None for cell in typed.values()):
                raise InputError("type at least one value")
            return Answer(added={path: [*added, nest(typed)]}) if node.item else Answer({path: nest(typed)})
        case "drop_added":
            del added[action.index : action.index + 1]
            # With no added row left, nobody has yet said that the list is complete.
            return Answer(added={path: added}) if added else {path: None}


def _typed(text: str, node: Node, conventions: Conventions, name: str = "") -> Any:
    try:
        return read_cell(text, node, conventions, where=name)
    except AmbiguousCell as error:
        if node.kind in ("date", "datetime"):
            raise InputError(f"{error.reason}. Type the year first") from None
        raise InputError(
            f"{error.reason}. Type the number alone, with no mark between thousands; "
            "after three decimals, add a 0"
        ) from None
