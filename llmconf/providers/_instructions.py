"""Fill the templates in `prompts/` for a schema."""

from collections.abc import Iterator
from functools import lru_cache
from string import Template
from typing import Any

from llmconf._resources import prompt
from llmconf._schema import Node, Schema
from llmconf.providers.api import dig, string

_ISO = {"date": "YYYY-MM-DD", "datetime": "YYYY-MM-DDThh:mm:ss", "time": "hh:mm:ss"}


def fill(name: str, **values: str) -> str:
    return Template(prompt(name)).substitute(values)


@lru_cache(maxsize=256)
def instructions(schema: Schema, task: bool, evidence: bool) -> str:
    """They name the fields, since some servers ignore the schema and others enforce it without showing it."""
    if not task and not evidence:
        return ""
    fields = "\n".join(_outline(schema.root, schema.json, schema.json))
    parts = [fill("extract" if task else "fields", fields=fields)]
    if evidence:
        parts.append(prompt("evidence"))
        if first := next((node for node in schema.root.walk() if node.item), None):
            parts[-1] += "\n" + fill("evidence_lists", list=first.field)
    return "\n\n".join(parts)


def _outline(node: Node, given: Any, root: Any) -> Iterator[str]:
    shapes = list(_shapes(given, root))
    about = next(filter(None, (string(shape.get("description")) for shape in shapes)), "")
    if node.field and (about or not node.children):
        kind = " | ".join(map(str, node.enum)) or _ISO.get(node.kind, node.kind)
        line = f"- {node.field} ({kind}{' | null' * node.nullable})"
        yield f"{line}: {' '.join(about.split())}" if about else line
    inner = [(node.item, ("items",))] if node.item else []
    for child, place in inner or [(c, ("properties", name)) for name, c in node.children.items()]:  # type: ignore[misc]
        yield from _outline(child, next(filter(None, (dig(shape, *place) for shape in shapes)), {}), root)


def _shapes(given: Any, root: Any, seen: tuple[str, ...] = ()) -> Iterator[dict[str, Any]]:
    """A part of a JSON Schema, and all that it refers to or is a union of."""
    if not isinstance(given, dict):
        return
    yield given
    if (ref := string(given.get("$ref"))) and ref not in seen:
        yield from _shapes(dig(root, *ref.split("/")[1:]), root, (*seen, ref))
    for part in (*given.get("anyOf", ()), *given.get("oneOf", ()), *given.get("allOf", ())):
        yield from _shapes(part, root, seen)
