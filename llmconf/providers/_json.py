"""Read and copy plain JSON. Replies are not validated, so any level may be missing or of another type."""

from collections.abc import Mapping
from typing import Any

Json = dict[str, Any]
Keys = tuple[str | int, ...]
"""The keys and list indexes that lead to a value."""


def dig(value: Any, *keys: str | int) -> Any:
    """Return what the keys lead to, or None if they lead nowhere."""
    for key in keys:
        try:
            value = value[key]
        except (LookupError, TypeError):
            return None
    return value


def put(value: Any, keys: Keys, new: Any) -> Any:
    """Return a copy of the value in which the keys lead to `new`."""
    if not keys:
        return new
    copy: Any = list(value) if isinstance(keys[0], int) else dict(value)
    copy[keys[0]] = put(dig(value, keys[0]), keys[1:], new)
    return copy


def omit(params: Mapping[str, Any], *keys: str) -> Json:
    """Return a copy without these keys."""
    return {key: value for key, value in params.items() if key not in keys}


def objects(value: Any) -> list[Json]:
    """Return the objects in a list, and none for anything that is not a list."""
    if not isinstance(value, list):
        return []
    return [item for item in value if isinstance(item, dict)]


def string(value: Any) -> str:
    """Return the value if it is a string, and an empty string otherwise."""
    return value if isinstance(value, str) else ""


def count(value: Any, *keys: str) -> int:
    """Return the positive whole number that the keys lead to, and 0 for anything else."""
    number = dig(value, *keys)
    return number if type(number) is int and number > 0 else 0


def walk(value: Any) -> list[Any]:
    """Return the value and all that it holds, level by level."""
    parts = [value]
    # The loop also visits the parts that it appends.
    for part in parts:
        if isinstance(part, dict):
            parts += part.values()
        elif isinstance(part, (list, tuple)):
            parts += part
    return parts
