"""Sums and products that hold among the amounts. A misread amount rarely adds up by chance."""

from itertools import permutations

from llmconf._schema.equality import cents
from llmconf._signals.context import NAN, Features, SignalContext
from llmconf._voting.tally import FieldVotes

NAMES = ("adds_up", "equals_another", "adds_up_on_page")

_UNMEASURED = (NAN,) * len(NAMES)
_MOST = 60
"""Among more amounts than this, some pair adds up to anything."""


def _in_a_sum(amount: int, among: set[int]) -> bool:
    """It is the sum or the difference of two other amounts."""
    return any(
        amount + other in among or (amount - other in among and 2 * other != amount)
        for other in among
        if other != amount
    )


def _in_a_product(amount: int, cells: list[int]) -> bool:
    """Quantity times unit price gives the row's amount, to the cent."""
    pairs = permutations(cells[:6], 2)
    return any(abs(a * b - 100 * amount) <= 100 or abs(a * amount - 100 * b) <= 100 for a, b in pairs)


def measure(context: SignalContext) -> list[Features]:
    """Each value is tried against the values that lead in the other fields."""
    rows: list[Features] = [_UNMEASURED] * len(context.candidates)
    slots = context.vote.slots
    leading = {s: cents(s.candidates[0].key) or 0 for s in slots if s.node.kind in ("number", "integer")}
    if not leading:
        return rows
    singles = [(slot, amount) for slot, amount in leading.items() if amount and not slot.row][:_MOST]
    stated = {amount for _, amount in singles}
    columns: dict[str, int] = {}
    for slot, amount in leading.items():
        if slot.row:
            columns[slot.node.field] = columns.get(slot.node.field, 0) + amount
    totals = set(columns.values()) - {0}
    printed = context.page.amounts.in_cents(_MOST) if context.page else None

    def checks(slot: FieldVotes, amount: int) -> tuple[bool, bool]:
        if slot.row is None:
            others = {other for cell, other in singles if cell is not slot}
            return amount in totals or _in_a_sum(amount, others | totals), amount in others
        total = columns[slot.node.field] - leading[slot] + amount
        cells = [leading[cell] for cell in slot.row.slots[:20] if cell is not slot and leading.get(cell)]
        return total in stated or _in_a_sum(total, stated) or _in_a_product(amount, cells), amount in stated

    for slot in leading:
        for candidate in slot.candidates:
            if amount := cents(candidate.key) or 0:
                rows[candidate.index] = (
                    *checks(slot, amount),
                    _in_a_sum(amount, printed) if printed else NAN,
                )
    for slot in slots:
        if slot.rows:
            own = {total for field, total in columns.items() if field.startswith(f"{slot.node.field}[]")}
            rows[slot.candidates[0].index] = (bool(own & stated), 0, bool(printed and own & printed))
    return rows
