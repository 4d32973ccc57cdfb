"""The schema's constraints and the user's own checks."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

from llmconf._schema import Node
from llmconf._signals.context import NAN, Features, SignalContext
from llmconf._voting.tally import Candidate

NAMES = ("rules", "rule_broken")

Check = tuple[str, bool]
"""What a reviewer is told if it fails, and whether it passed."""

_PARSERS = {"date": date.fromisoformat, "date-time": datetime.fromisoformat, "time": time.fromisoformat}
_PATTERNS = {
    "date": r"\d{4}-\d\d-\d\d",
    "email": r"[^@\s]+@[^@\s]+\.[^@\s]+",
    "uuid": r"(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}",
    "uri": r"[A-Za-z][\w+.-]*:\S+",
}


def measure(context: SignalContext) -> list[Features]:
    rows: list[Features] = []
    for candidate in context.candidates:
        checks = [*_constraints(candidate)] if candidate.slot.node.constraints else []
        checks += [(f"fails the check {name!r}", passed) for name, passed in context.user.rules_of(candidate)]
        failed = [reason for reason, passed in checks if not passed]
        context.broken[candidate.index] = failed
        rows.append((1 - len(failed) / len(checks), bool(failed)) if checks else (NAN, NAN))
    return rows


def _constraints(candidate: Candidate) -> Iterator[Check]:
    node, value, key = candidate.slot.node, candidate.value, candidate.key
    if key is None:
        return
    if node.item:
        yield from _between(node, "minItems", "maxItems", value, "rows")
        if node.constraints.get("uniqueItems"):
            rows = [tuple(cell.candidates[0].key for cell in row.slots) for row in candidate.slot.rows]
            yield "has the same row twice", len(set(rows)) == len(rows)
    elif isinstance(key, int | float | Decimal):
        yield from _numeric(node, key)
    elif isinstance(value, str):
        yield from _between(node, "minLength", "maxLength", len(value), "characters")
        yield from _formats(node, value)


def _between(node: Node, least: str, most: str, size: int, unit: str) -> Iterator[Check]:
    if (bound := node.constraints.get(least)) is not None:
        yield f"has fewer than {bound} {unit}", size >= bound
    if (bound := node.constraints.get(most)) is not None:
        yield f"has more than {bound} {unit}", size <= bound


def _numeric(node: Node, number: Any) -> Iterator[Check]:
    for keyword, bound in node.constraints.items():
        match keyword:
            case "minimum":
                yield f"is below the minimum of {bound:g}", number >= bound
            case "maximum":
                yield f"is above the maximum of {bound:g}", number <= bound
            case "exclusiveMinimum":
                yield f"is not above {bound:g}", number > bound
            case "exclusiveMaximum":
                yield f"is not below {bound:g}", number < bound
            case "multipleOf" if bound:
                steps = Decimal(str(number)) / Decimal(str(bound))
                yield f"is not a multiple of {bound:g}", steps == steps.to_integral_value()


def _formats(node: Node, value: str) -> Iterator[Check]:
    if pattern := node.constraints.get("pattern"):
        # JSON Schema has syntax that Python lacks, such as \p{L}. Such a pattern goes unchecked.
        with suppress(re.error):
            yield "does not fit the field's pattern", bool(re.search(pattern, value))
    name = node.constraints.get("format")
    if name in _PARSERS or name in _PATTERNS:
        valid = name not in _PATTERNS or bool(re.fullmatch(_PATTERNS[name], value))
        try:
            if name in _PARSERS:
                _PARSERS[name](value.upper())
        except ValueError:
            valid = False
        yield f"is not a valid {name}", valid
