"""Fill the templates in `prompts/` for a schema.

A prompt is part of a pipeline's version, so any change to the text made here retires fitted calibrators.
"""

import json
from functools import lru_cache
from string import Template

from llmconf._resources import prompt
from llmconf._schema import Kind, Node, Schema, compile_schema
from llmconf.errors import SchemaError
from llmconf.providers._json import objects, walk

_ISO_FORMS = {Kind.DATE: "YYYY-MM-DD", Kind.DATETIME: "YYYY-MM-DDThh:mm:ss", Kind.TIME: "hh:mm:ss"}


def fill(name: str, **values: str) -> str:
    """Return the template of that name with the values put in."""
    return Template(prompt(name)).substitute(values)


@lru_cache(maxsize=256)
def instructions(schema: Schema, task: bool, evidence: bool, sent_schema: str | None = None) -> str:
    """Return the text that states the extraction task, asks for evidence, or does both.

    It lists the fields, since some servers ignore the schema and others enforce it without showing it.
    `sent_schema` is the request's JSON Schema as text, and null is offered only where that allows it.
    A pipeline's version is made without it, since it follows from the schema and the API.
    """
    if not task and not evidence:
        return ""
    not_null = _fields_without_null(sent_schema) if sent_schema else {}
    fields = "\n".join(_field_line(node, not_null) for node in schema.root.walk() if _is_listed(node))
    paragraphs = [fill("extract" if task else "fields", fields=fields)]
    if evidence:
        paragraphs.append(_evidence_instructions(schema))
    return "\n\n".join(paragraphs)


def _is_listed(node: Node) -> bool:
    """An object is shown by its fields, so it gets a line of its own only to carry a description."""
    if node.kind is Kind.OBJECT:
        return bool(node.field and node.description)
    return True


def _fields_without_null(sent_schema: str) -> dict[str, bool]:
    """Return the fields that a JSON Schema does not let be null, and for each whether it may be left out."""
    all_required = json.loads(sent_schema)
    for part in objects(walk(all_required)):
        if isinstance(part.get("properties"), dict) and not isinstance(part.get("required"), dict):
            part["required"] = list(part["properties"])
    try:
        as_sent, strict = compile_schema(json.loads(sent_schema)), compile_schema(all_required)
    except SchemaError:
        return {}
    optional = {node.field for node in as_sent.root.walk() if node.optional}
    return {node.field: node.field in optional for node in strict.root.walk() if not node.nullable}


def _field_line(node: Node, not_null: dict[str, bool]) -> str:
    form = " | ".join(map(str, node.enum)) or _ISO_FORMS.get(node.kind, node.kind)
    if node.nullable and node.field not in not_null:
        form += " | null"
    elif node.nullable and not_null[node.field]:
        form += ", optional"
    line = f"- {node.field} ({form})"
    if node.description:
        line += ": " + " ".join(node.description.split())
    return line


def _evidence_instructions(schema: Schema) -> str:
    text = prompt("evidence")
    first_list = next((node for node in schema.root.walk() if node.item), None)
    if first_list:
        text += "\n" + fill("evidence_lists", list=first_list.field)
    return text
