"""A schema as a tree of typed fields."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from dataclasses import field as default
from decimal import Decimal
from typing import Any

from llmconf._schema.equality import Key, any_key, number_key
from llmconf._schema.paths import child_path

JSON_TYPES = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    dict: "object",
    list: "array",
    type(None): "null",
}


@dataclass(eq=False, slots=True)
class Node:
    kind: str
    """object, list, text, number, integer, boolean, date, datetime, time, enum or any."""
    field: str
    """The path without row numbers."""
    name: str = ""
    """The key in the nearest object."""
    types: frozenset[str] = frozenset()
    """The JSON types allowed besides null. Empty: all."""
    nullable: bool = False
    """It may be null, or left out."""
    optional: bool = False
    """Its object may leave it out."""
    children: dict[str, "Node"] = default(default_factory=dict)
    closed: bool = False
    """An object that takes no other keys."""
    others: bool = False
    """An object that asks for other keys. They are passed on unscored."""
    variants: tuple["Node", ...] = ()
    """For a union of objects, the shapes that `children` merges."""
    item: "Node | None" = None
    enum: tuple[Any, ...] = ()
    match: str | None = None
    key: Key = any_key
    constraints: dict[str, Any] = default(default_factory=dict)
    """Patterns, formats and bounds. A breach lowers `rules`; it does not void the sample."""
    attribute: str | None = None
    """The pydantic attribute, where `name` is an alias."""
    aliases: tuple[str, ...] = ()
    """Other keys under which the pydantic model takes it."""

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in (self.item,) if self.item else self.children.values():
            yield from child.walk()

    def problem(self, value: Any) -> str | None:
        """Why a JSON value does not fit the type. The answer never quotes the value."""
        found = JSON_TYPES.get(type(value))
        if found == "null":
            return None if self.nullable else f"{self._label} cannot be null"
        if self.enum:
            member = any(value == m and isinstance(value, bool) == isinstance(m, bool) for m in self.enum)
            return None if member else f"{self._label} must be one of {', '.join(map(str, self.enum[:12]))}"
        if found == "number" and not math.isfinite(value):
            return f"{self._label} must be a finite number"
        if found not in self.types and not self._takes(found, value):
            return f"{self._label} must be of type {' or '.join(sorted(self.types)) or 'JSON'}"
        if self.item is not None:
            return next(filter(None, map(self.item.problem, value)), None)
        if self.kind == "object":
            return self._object_problem(value)
        if found == "string" and self.kind == "number":
            key = number_key(value)
            return (
                None if key is None or isinstance(key, float | Decimal) else f"{self._label} must be a number"
            )
        return None

    def _takes(self, found: str | None, value: Any) -> bool:
        if found == "integer" and "number" in self.types:
            return True
        if found == "number" and "integer" in self.types:
            return bool(value.is_integer())
        return found is not None and not self.types

    def _object_problem(self, value: dict[str, Any]) -> str | None:
        if self.variants:
            problems = [variant.problem(value) for variant in self.variants]
            return problems[0] if all(problems) else None
        for name, child in self.children.items():
            if name in value:
                if problem := child.problem(value[name]):
                    return problem
            elif not child.optional:
                return f"{child.field} is missing"
        if self.closed and not value.keys() <= self.children.keys():
            return f"{self._label} has a key that the schema does not"
        return None

    @property
    def _label(self) -> str:
        return self.field or "the data"


def entries(node: Node, value: Any, path: str = "") -> Iterator[tuple[str, Node, Any]]:
    """Each leaf, list and null object of the data: the paths of `Extraction.fields`."""
    if node.kind == "object" and isinstance(value, dict):
        for name, child in node.children.items():
            yield from entries(child, value.get(name), child_path(path, name))
        return
    yield path, node, value
    if node.item is not None and isinstance(value, list):
        for i, row in enumerate(value):
            yield from entries(node.item, row, f"{path}[{i}]")
