"""Whether the value passes the schema's constraints and the user's own rules."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any, NamedTuple

from llmconf._schema import Node
from llmconf._signals.context import NAN, SignalContext
from llmconf._signals.user_code import UserCode
from llmconf._voting.votes import Candidate, FieldVotes

_PARSERS = {"date": date.fromisoformat, "date-time": datetime.fromisoformat, "time": time.fromisoformat}
_PATTERNS = {
    "date": re.compile(r"\d{4}-\d\d-\d\d"),
    "email": re.compile(r"[^@\s]+@[^@\s]+\.[^@\s]+"),
    "uuid": re.compile(r"(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"),
    "uri": re.compile(r"[A-Za-z][\w+.-]*:\S+"),
}


class Features(NamedTuple):
    rules: float = NAN
    """The share of the checks on the value that pass."""
    rule_broken: float = NAN
    """At least one of them fails."""


_UNMEASURED = Features()


class Check(NamedTuple):
    """The result of one constraint or rule for one candidate."""

    passed: bool
    complaint: str
    """What a reviewer is told if it failed."""


def measure(context: SignalContext) -> list[Features]:
    features = []
    for candidate in context.candidates:
        if checks := run_checks(candidate, context.user_code):
            failures = sum(not check.passed for check in checks)
            features.append(Features(rules=1 - failures / len(checks), rule_broken=failures > 0))
        else:
            features.append(_UNMEASURED)
    return features


def run_checks(candidate: Candidate, user_code: UserCode) -> list[Check]:
    """Check the schema's constraints, and add what the user's rules have already said."""
    checks: list[Check] = []
    if candidate.field.node.constraints and candidate.key is not None:
        checks.extend(_constraint_checks(candidate))
    for rule in user_code.rule_results(candidate):
        checks.append(Check(rule.passed, f"fails the check {rule.name!r}"))
    return checks


def _constraint_checks(candidate: Candidate) -> Iterator[Check]:
    node = candidate.field.node
    yield from value_checks(node, candidate.value, candidate.key)
    if node.item and node.constraints.get("uniqueItems"):
        yield Check(_rows_are_unique(candidate.field), "has the same row twice")


def value_checks(node: Node, value: Any, key: Any) -> Iterator[Check]:
    """Check a value against its field's bounds, pattern and format. A list's value is its number of rows."""
    if node.item:
        yield from _size_checks(node, value, "minItems", "maxItems", "rows")
    elif isinstance(key, int | float | Decimal):
        yield from _number_checks(node, key)
    elif isinstance(value, str):
        yield from _size_checks(node, len(value), "minLength", "maxLength", "characters")
        yield from _text_checks(node, value)


def _rows_are_unique(field: FieldVotes) -> bool:
    rows = [tuple(cell.candidates[0].key for cell in row.cells) for row in field.rows]
    return len(set(rows)) == len(rows)


def _size_checks(node: Node, size: int, min_keyword: str, max_keyword: str, unit: str) -> Iterator[Check]:
    minimum, maximum = node.constraints.get(min_keyword), node.constraints.get(max_keyword)
    if minimum is not None:
        yield Check(size >= minimum, f"has fewer than {minimum} {unit}")
    if maximum is not None:
        yield Check(size <= maximum, f"has more than {maximum} {unit}")


def _number_checks(node: Node, number: Any) -> Iterator[Check]:
    for keyword, bound in node.constraints.items():
        match keyword:
            case "minimum":
                yield Check(number >= bound, f"is below the minimum of {bound:g}")
            case "maximum":
                yield Check(number <= bound, f"is above the maximum of {bound:g}")
            case "exclusiveMinimum":
                yield Check(number > bound, f"is not above {bound:g}")
            case "exclusiveMaximum":
                yield Check(number < bound, f"is not below {bound:g}")
            case "multipleOf" if bound:
                steps = Decimal(str(number)) / Decimal(str(bound))
                yield Check(steps == steps.to_integral_value(), f"is not a multiple of {bound:g}")


def _text_checks(node: Node, text: str) -> Iterator[Check]:
    if pattern := node.constraints.get("pattern"):
        # JSON Schema has syntax that Python lacks, such as \p{L}. Such a pattern goes unchecked.
        with suppress(re.error):
            yield Check(bool(re.search(pattern, text)), "does not fit the field's pattern")
    format_name = node.constraints.get("format", "")
    if format_name in _PARSERS or format_name in _PATTERNS:
        yield Check(_has_format(text, format_name), f"is not a valid {format_name}")


def _has_format(text: str, format_name: str) -> bool:
    if format_name in _PATTERNS and not _PATTERNS[format_name].fullmatch(text):
        return False
    if format_name in _PARSERS:
        try:
            _PARSERS[format_name](text.upper())
        except ValueError:
            return False
    return True
