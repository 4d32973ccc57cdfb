"""What each of a reviewer's actions on the page does to an extraction's outcomes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from llmconf._labels.answers import Target, find_target
from llmconf._labels.outcomes import outcomes_of
from llmconf._review.queue import display_text, offered_alternatives
from llmconf._review.view import KEY_INPUT, form_inputs
from llmconf._schema import Kind, Node
from llmconf._schema.nodes import entry_paths
from llmconf._schema.paths import nest
from llmconf._spreadsheets import AmbiguousCell, Conventions, read_cell
from llmconf.errors import InputError
from llmconf.store._records import Answer, Changes, Labelled

Verb = Literal["confirm", "confirm_row", "pick", "type", "empty", "fill", "drop_added", "remove", "restore"]


class Action(BaseModel, strict=True, hide_input_in_errors=True):
    """One thing that a reviewer did, as the page sends it."""

    verb: Verb
    path: str
    text: str = ""
    """For "type", what was typed."""
    index: Annotated[int, Field(ge=0)] = 0
    """For "pick", which alternative. For "drop_added", which of the added rows."""
    cells: dict[str, str] = {}
    """For "fill", what was typed for a new row or object, by relative path."""


def changes_for(action: Action, conventions: Conventions, labelled: Labelled) -> Changes:
    """Return the outcomes that an action records or takes away. Raise `InputError` if it does not fit."""
    target = find_target(labelled.record, action.path)
    return _HANDLERS[action.verb](_Context(labelled, target, action, conventions))


@dataclass(frozen=True)
class _Context:
    """An action, with the part of the extraction that it applies to."""

    labelled: Labelled
    target: Target
    action: Action
    conventions: Conventions

    @property
    def entry_paths(self) -> list[str]:
        return entry_paths(self.target.node, self.target.value, self.target.path)

    def added_rows(self) -> list[Any]:
        """Return a copy of the rows that were added to the list so far."""
        outcome = self.labelled.outcomes.get(self.target.path)
        return list(outcome.missing) if outcome else []

    def changes(self, answer: Answer) -> Changes:
        return dict(outcomes_of(self.labelled, answer))

    def correct_to(self, value: Any) -> Changes:
        return self.changes(Answer(corrected={self.target.path: value}))


def _confirm(context: _Context) -> Changes:
    return context.changes(Answer(confirmed=[context.target.path]))


def _confirm_rest_of_row(context: _Context) -> Changes:
    waiting = set(context.entry_paths) & set(context.labelled.pending)
    return context.changes(Answer(confirmed=sorted(waiting)))


def _pick_alternative(context: _Context) -> Changes:
    record, path = context.labelled.record, context.target.path
    alternatives = offered_alternatives(record, path) if path in record.result.fields else []
    if context.action.index >= len(alternatives):
        raise InputError("this field has no such alternative")
    return context.correct_to(alternatives[context.action.index].value)


def _type_value(context: _Context) -> Changes:
    if context.action.text == display_text(context.target.value):
        return _confirm(context)
    return context.correct_to(_read_typed(context.action.text, context.target.node, context.conventions))


def _clear(context: _Context) -> Changes:
    return context.correct_to(None)


def _restore_row(context: _Context) -> Changes:
    return dict.fromkeys(context.entry_paths)


def _fill_form(context: _Context) -> Changes:
    """Add a row to a list or a key to a dict, or give the values of an object that came back null."""
    node, key = context.target.node, context.action.cells.get(KEY_INPUT, "").strip()
    if node.values and not key:
        raise InputError("type the key")
    values = {}
    for name, input_node in form_inputs(node.value_node(key) if node.values else node.item or node):
        values[name] = _read_typed(context.action.cells.get(name, ""), input_node, context.conventions, name)
    if all(value is None for value in values.values()):
        raise InputError("type at least one value")
    if not node.is_collection:
        return context.correct_to(nest(values))
    row = {key: nest(values)} if node.values else nest(values)
    return context.changes(Answer(added={context.target.path: [*context.added_rows(), row]}))


def _drop_added_row(context: _Context) -> Changes:
    rows = [row for index, row in enumerate(context.added_rows()) if index != context.action.index]
    if not rows:
        # With no added row left, nobody has yet said that the list is complete.
        return {context.target.path: None}
    return context.changes(Answer(added={context.target.path: rows}))


_HANDLERS: dict[Verb, Callable[[_Context], Changes]] = {
    "confirm": _confirm,
    "confirm_row": _confirm_rest_of_row,
    "pick": _pick_alternative,
    "type": _type_value,
    "empty": _clear,
    "remove": _clear,
    "restore": _restore_row,
    "fill": _fill_form,
    "drop_added": _drop_added_row,
}


def _read_typed(text: str, node: Node, conventions: Conventions, name: str = "") -> Any:
    try:
        return read_cell(text, node, conventions, where=name)
    except AmbiguousCell as error:
        # The usual advice names a command's option, which a reviewer on the page cannot set.
        if node.kind in (Kind.DATE, Kind.DATETIME):
            raise InputError(f"{error.reason}. Type the year first") from None
        raise InputError(
            f"{error.reason}. Type the number alone, with no mark between thousands; "
            "after three decimals, add a 0"
        ) from None
