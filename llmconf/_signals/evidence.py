"""Look up the quote or self-reported score that a sample gave for a path."""

from collections.abc import Mapping
from typing import Any


def quote_for(quotes: Mapping[str, Any], path: str) -> str | None:
    """Return the quote for a path, or else for the object or row around it. A list's quote is too wide."""
    while path not in quotes:
        if path.endswith("]"):
            return None
        path = _parent(path)
        if not path:
            return None
    quote = quotes[path]
    return quote if isinstance(quote, str) else None


def self_report_for(self_reports: Mapping[str, Any], path: str) -> float | None:
    """Return the score for a path, or else for the object, row or list around it, if it is in 0..1."""
    while path not in self_reports:
        path = _parent(path)
        if not path:
            return None
    score: float = self_reports[path]
    return score if type(score) in (float, int) and 0 <= score <= 1 else None


def _parent(path: str) -> str:
    return path[: max(path.rfind("."), path.rfind("["), 0)]
