"""The fingerprint of an extraction that has outcomes."""

from collections.abc import Mapping
from typing import Any

from llmconf._schema import Node
from llmconf._schema.nodes import entries
from llmconf._signals.copies.fingerprint import Fingerprint, Value, fingerprint
from llmconf.store._records import Outcome


def fingerprint_of(
    root: Node, raw: Any, outcomes: Mapping[str, Outcome], text: str, file_digest: str | None
) -> Fingerprint:
    """Take the right value at each path that has an outcome, and the returned value at the others."""
    values = []
    for path, node, returned in entries(root, raw):
        outcome = outcomes.get(path)
        value = outcome.truth if outcome and not outcome.correct else returned
        values.append(
            Value(node, None if node.is_collection else node.key(value), checked=outcome is not None)
        )
    return fingerprint(text, file_digest, values)
