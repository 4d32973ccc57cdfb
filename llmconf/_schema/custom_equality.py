"""Equality by a user's own function."""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any

from llmconf._schema.markers import CALLABLES
from llmconf._schema.nodes import Node


def custom_equality(node: Node) -> Callable[[Any, Any], bool] | None:
    """None where the field has no function, or this process has not loaded the model that names it."""
    return _comparison(node.match) if node.match in CALLABLES else None


@cache
def _comparison(name: str) -> Callable[[Any, Any], bool]:
    function = CALLABLES[name]
    try:
        parameters = inspect.signature(function).parameters.values()
        pairwise = sum(p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters) == 2
    except ValueError:
        pairwise = False

    def same(a: Any, b: Any) -> bool:
        try:
            return bool(function(a, b) if pairwise else function(a) == function(b))
        except Exception:
            # A value that the function cannot read, such as a garbled sample, equals no other.
            return False

    return same


def equal(node: Node, a: Any, b: Any) -> bool:
    first, second = node.key(a), node.key(b)
    if first == second or first is None or second is None:
        return first == second
    same = custom_equality(node)
    return same is not None and same(a, b)
