"""A user's schema, ready to check, compare and build values."""

import json
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

from llmconf._pipeline import digest
from llmconf._schema.equality import fold
from llmconf._schema.from_json_schema import read_schema
from llmconf._schema.nodes import Node
from llmconf._schema.paths import child_path, split_path
from llmconf.errors import InputError, LimitError, SchemaError

if TYPE_CHECKING:
    from pydantic import BaseModel

KEYWORDS = ("x-match", "x-attribute", "x-aliases", "x-decimal")
_NAMED_PARTS = ("properties", "patternProperties", "$defs", "definitions")
_LITERALS = ("enum", "const", "default", "examples")


@dataclass(frozen=True, eq=False)
class Schema:
    name: str
    json: dict[str, Any]
    root: Node
    model: "type[BaseModel] | None" = None

    @cached_property
    def digest(self) -> str:
        # The order of the fields counts, since the model answers in it.
        return digest(json.dumps([self.json, [node.field for node in self.root.walk()]], sort_keys=True))

    @cached_property
    def fields(self) -> dict[str, Node]:
        """Every node, by its path without row numbers."""
        return {node.field: node for node in self.root.walk()}

    def resolve(self, path: str) -> str:
        """The path as results spell it. An aliased field may be named by its attribute."""
        return self._find(path)[0]

    @cached_property
    def has_aliases(self) -> bool:
        return any(node.attribute for node in self.fields.values())

    @cached_property
    def has_other_keys(self) -> bool:
        return any(node.aliases for node in self.fields.values())

    def by_attributes(self, path: str) -> str:
        """A path as the model's attributes spell it."""
        node, spelled = self.root, ""
        for step in split_path(path):
            node = node.children[step] if isinstance(step, str) else node.item or node
            spelled = (
                child_path(spelled, node.attribute or step) if isinstance(step, str) else f"{spelled}[{step}]"
            )
        return spelled

    def node_at(self, path: str) -> Node:
        return self._find(path)[1]

    def _find(self, path: str) -> tuple[str, Node]:
        node, spelled = self.root, ""
        for step in split_path(path) if isinstance(path, str) and path else [""]:
            child = node.item if isinstance(step, int) else _child(node, step)
            if child is None:
                known = ", ".join(f for f, n in list(self.fields.items())[:30] if f and n.kind != "object")
                raise InputError(f"{self.name} has no field {path!r}; its fields are {known}")
            spelled = f"{spelled}[{step}]" if isinstance(step, int) else child_path(spelled, child.name)
            node = child
        return spelled, node

    def to_raw(self, given: Any) -> Any:
        """A right answer, as a model instance or plain values, in the form that samples have."""
        return to_raw(self.root, given)

    def build(self, raw: Any) -> Any:
        """The value that the caller gets. With a pydantic model this raises its `ValidationError`."""
        return self.model.model_validate_json(json.dumps(raw)) if self.model else raw


def _child(node: Node, name: str) -> Node | None:
    return node.children.get(name) or next((c for c in node.children.values() if c.attribute == name), None)


def to_raw(node: Node, given: Any) -> Any:
    """A person's value for a node as JSON. Null is allowed anywhere, since a document may lack any field."""
    if hasattr(given, "model_dump"):
        given = given.model_dump(mode="json", by_alias=False, exclude_computed_fields=True, warnings=False)
    if given is None:
        return None
    if node.kind == "object" and isinstance(given, dict):
        raw = {}
        for name, value in given.items():
            if child := _child(node, name):
                raw[child.name] = to_raw(child, value)
            elif not node.others:
                raise InputError(f"the schema has no field {child_path(node.field, str(name))!r}")
        return raw
    if node.item and isinstance(given, list | tuple | set | frozenset):
        return [to_raw(node.item, row) for row in given]
    return _leaf(node, given)


def _leaf(node: Node, given: Any) -> Any:
    value = given
    if type(given) not in (str, int, float, bool):
        from pydantic_core import PydanticSerializationError, to_jsonable_python

        try:
            value = to_jsonable_python(given)
        except PydanticSerializationError:
            raise InputError(f"{node.field or 'the data'} cannot take a {type(given).__name__}") from None
    key = node.key(value)
    if key is None:
        return None
    if isinstance(value, str) and node.kind in ("number", "integer") and isinstance(key, float):
        value = value if "string" in node.types else key
    value = enum_member(node, value)
    if problem := node.problem(value):
        raise InputError(problem)
    if node.kind in ("date", "datetime", "time") and not node.match and isinstance(key, str):
        raise InputError(f"{node.field} must be a {node.kind} in ISO form, such as 2026-03-15 or 14:30:00")
    return value


def enum_member(node: Node, value: Any) -> Any:
    """The one member that a string names in another case, else the value itself."""
    if not node.enum or not isinstance(value, str) or value in node.enum:
        return value
    members = [m for m in node.enum if isinstance(m, str) and fold(m) == fold(value)]
    return members[0] if len(members) == 1 else value


def compile_schema(source: Any) -> Schema:
    """Take a pydantic model class, a JSON Schema or a `Schema`."""
    if isinstance(source, Schema):
        return source
    try:
        if isinstance(source, dict):
            return _from_json(json.dumps(source))
    except RecursionError:
        raise LimitError("the schema is nested too deeply") from None
    except TypeError:
        raise SchemaError("the schema holds a value that is not JSON") from None
    if isinstance(source, type) and hasattr(source, "model_json_schema"):
        return _from_model(source)
    raise SchemaError(
        f"a schema is a pydantic model class or a JSON Schema dict, not {type(source).__name__}"
    )


@lru_cache(maxsize=256)
def _from_json(text: str) -> Schema:
    given = json.loads(text)
    return Schema(str(given.get("title") or "Document"), given, read_schema(given))


@lru_cache(maxsize=256)
def _from_model(model: "type[BaseModel]") -> Schema:
    from llmconf._schema.from_pydantic import json_schema_of

    given = json_schema_of(model)
    return Schema(model.__name__, given, read_schema(given), model)


def without_keywords(schema: Any) -> Any:
    """A copy of a JSON Schema that a provider may see."""
    if isinstance(schema, list):
        return [without_keywords(part) for part in schema]
    if not isinstance(schema, dict):
        return schema
    copy = {}
    for key, value in schema.items():
        if key in _NAMED_PARTS and isinstance(value, dict):
            copy[key] = {name: without_keywords(part) for name, part in value.items()}
        elif key not in KEYWORDS:
            copy[key] = value if key in _LITERALS else without_keywords(value)
    return copy
