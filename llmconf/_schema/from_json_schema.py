"""From JSON Schema to nodes."""

from dataclasses import replace
from typing import Any
from urllib.parse import unquote

from llmconf import limits
from llmconf._schema.equality import MATCHES, key_for
from llmconf._schema.nodes import JSON_TYPES, Node
from llmconf._schema.paths import child_path
from llmconf.errors import LimitError, SchemaError

_BOUNDS = "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength minItems maxItems"
_FORMATS = {"date": "date", "date-time": "datetime", "time": "time"}
_KINDS = {"string": "text", "number": "number", "integer": "integer", "boolean": "boolean"}
_SHAPES = {
    "properties": dict,
    "required": list,
    "enum": list,
    "anyOf": list,
    "oneOf": list,
    "allOf": list,
    "$ref": str,
    "pattern": str,
    "format": str,
    "x-match": str,
    "x-aliases": list,
} | dict.fromkeys(_BOUNDS.split(), (int, float))

Json = dict[str, Any]


def read_schema(schema: Json) -> Node:
    root = _Reader(schema).node(schema, "", "", ("#",), 0)
    if root.kind != "object":
        raise SchemaError('the schema must be an object with "properties"; put a list or a value in a field')
    root.nullable = False
    return root


class _Reader:
    def __init__(self, root: Json) -> None:
        self.root = root
        self.count = 0

    def node(self, given: Any, field: str, name: str, refs: tuple[str, ...], depth: int) -> Node:
        self.count += 1
        if depth > limits.MAX_DEPTH or self.count > limits.MAX_SCHEMA_FIELDS:
            raise LimitError(
                f"the schema has more than {limits.MAX_DEPTH} levels or {limits.MAX_SCHEMA_FIELDS:,} fields"
            )
        options = self.options(given, field or "the top level", refs, 0)
        nodes = [self.single(o, field, name, seen, depth) for o, seen in options if o.get("type") != "null"]
        node = _union(nodes) if nodes else Node("any", field, name)
        node.nullable |= len(nodes) < len(options)
        node.key = key_for(node.kind, node.match)
        if isinstance(given, dict):
            node.attribute, node.aliases = given.get("x-attribute"), tuple(given.get("x-aliases", ()))
        return node

    def options(self, given: Any, where: str, refs: tuple[str, ...], depth: int) -> list[tuple[Json, Any]]:
        """The plain alternatives that references, unions and `allOf` stand for."""
        if given is True:
            return [({}, refs)]
        _check(given, where)
        if depth > limits.MAX_DEPTH:
            raise LimitError(f"the schema's references at {where} go more than {limits.MAX_DEPTH} deep")
        for keyword in ("$ref", "allOf", "anyOf", "oneOf"):
            if keyword not in given:
                continue
            rest = {key: value for key, value in given.items() if key != keyword}
            if keyword == "$ref":
                if given[keyword] in refs:
                    # A structure that holds itself is voted on whole from there down.
                    return [({}, refs)]
                parts, refs = [self.follow(given[keyword], where)], (*refs, given[keyword])
            elif keyword == "allOf":
                if given[keyword][1:]:
                    rest[keyword] = given[keyword][1:]
                parts = given[keyword][:1] or [{}]
            else:
                parts = given[keyword] or [{}]
            return [
                option
                for part in parts
                for inner, seen in self.options(part, where, refs, depth + 1)
                for option in self.options(_merge(inner, rest), where, seen, depth + 1)
            ]
        types = given.get("type")
        if isinstance(types, list):
            return [(given | {"type": each}, refs) for each in types]
        return [(given, refs), ({"type": "null"}, refs)] if given.get("nullable") else [(given, refs)]

    def follow(self, ref: str, where: str) -> Any:
        if not ref.startswith("#"):
            raise SchemaError(f"the $ref at {where} points outside the schema; copy its target into $defs")
        target: Any = self.root
        for step in ref.split("/")[1:]:
            step = unquote(step).replace("~1", "/").replace("~0", "~")
            try:
                target = target[int(step) if isinstance(target, list) else step]
            except (LookupError, TypeError, ValueError):
                raise SchemaError(f"the $ref at {where} points to {ref}, which is not there") from None
        return target

    def single(self, given: Json, field: str, name: str, refs: tuple[str, ...], depth: int) -> Node:
        type_ = given.get("type") or (
            "object" if "properties" in given else "array" if "items" in given else ""
        )
        node = Node(_KINDS.get(type_, "any"), field, name, frozenset({type_} - {""}), nullable=not type_)
        node.match = given.get("x-match")
        node.constraints = {
            key: given[key] for key in (*_BOUNDS.split(), "pattern", "format", "uniqueItems") if key in given
        }
        if members := given.get("enum") or ([given["const"]] if "const" in given else None):
            node.kind, node.nullable = "enum", None in members
            node.enum = tuple(member for member in members if member is not None)
        elif type_ == "string":
            node.kind = "number" if given.get("x-decimal") else _FORMATS.get(given.get("format", ""), "text")
        elif type_ == "object" and given.get("properties"):
            node.kind, node.others = "object", given.get("additionalProperties") not in (None, False)
            node.closed = given.get("additionalProperties") is False
            for key, part in given["properties"].items():
                child = node.children[key] = self.node(part, child_path(field, key), key, refs, depth + 1)
                child.optional = key not in given.get("required", ())
                child.nullable |= child.optional
        elif type_ == "array" and "prefixItems" not in given and not isinstance(given.get("items"), list):
            node.kind = "list"
            node.item = self.node(given.get("items", {}), f"{field}[]", name, refs, depth + 1)
        if node.match and node.kind in ("list", "object"):
            for leaf in node.walk():
                leaf.match = leaf.match or node.match
                leaf.key = key_for(leaf.kind, leaf.match)
        return node


def _check(given: Any, where: str) -> None:
    if not isinstance(given, dict):
        raise SchemaError(f"the schema at {where} must be an object")
    for keyword, shape in _SHAPES.items():
        if keyword in given and not isinstance(given[keyword], shape):
            raise SchemaError(f'"{keyword}" at {where} has the wrong type')
    types = given.get("type", [])
    for type_ in types if isinstance(types, list) else [types]:
        if type_ not in JSON_TYPES.values():
            raise SchemaError(f"the type {type_!r} at {where} is not a JSON Schema type")
    match = given.get("x-match", "exact")
    if match not in MATCHES and not match.startswith("call:"):
        raise SchemaError(f'x-match at {where} must be "exact" or "alnum", not {match!r}')


def _merge(inner: Json, outer: Json) -> Json:
    merged = inner | outer
    if inner.get("type") == "null":
        return inner
    if "properties" in inner and "properties" in outer:
        merged["properties"] = inner["properties"] | outer["properties"]
    if "required" in inner and "required" in outer:
        merged["required"] = inner["required"] + outer["required"]
    return merged


def _union(nodes: list[Node]) -> Node:
    first = nodes[0]
    if len(nodes) == 1:
        return first
    kinds = {node.kind for node in nodes}
    types = frozenset().union(*(n.types for n in nodes)) if all(n.types for n in nodes) else frozenset()
    merged = replace(first, types=types, nullable=any(n.nullable for n in nodes), enum=(), constraints={})
    if kinds == {"object"}:
        names = dict.fromkeys(name for node in nodes for name in node.children)
        merged.variants, merged.children = tuple(nodes), {}
        for name in names:
            parts = [node.children[name] for node in nodes if name in node.children]
            child = merged.children[name] = replace(_union(parts))
            child.optional = len(parts) < len(nodes) or any(part.optional for part in parts)
            child.nullable |= child.optional
    elif kinds == {"list"}:
        merged.item = _union([node.item for node in nodes if node.item])
    elif kinds == {"enum"}:
        merged.enum = tuple(member for node in nodes for member in node.enum)
    elif kinds == {"number", "integer"}:
        merged.kind, merged.constraints = "number", first.constraints
    elif len(kinds) == 1:
        merged.constraints = first.constraints if first.kind == "number" else {}
    else:
        merged.kind, merged.children, merged.item = "any", {}, None
    merged.key = key_for(merged.kind, merged.match)
    return merged
