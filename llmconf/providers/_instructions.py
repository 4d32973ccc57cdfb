"""Fill the templates in `prompts/` for a schema.

A prompt is part of a pipeline's version, so any change to the text made here retires fitted calibrators.
"""

from functools import lru_cache
from string import Template

from llmconf._resources import prompt
from llmconf._schema import Kind, Node, Schema

_ISO_FORMS = {Kind.DATE: "YYYY-MM-DD", Kind.DATETIME: "YYYY-MM-DDThh:mm:ss", Kind.TIME: "hh:mm:ss"}


def fill(name: str, **values: str) -> str:
    """Return the template of that name with the values put in."""
    return Template(prompt(name)).substitute(values)


@lru_cache(maxsize=256)
def instructions(schema: Schema, task: bool, evidence: bool) -> str:
    """Return the text that states the extraction task, asks for evidence, or does both.

    It lists the fields, since some servers ignore the schema and others enforce it without showing it.
    """
    if not task and not evidence:
        return ""
    fields = "\n".join(_field_line(node) for node in schema.root.walk() if _is_listed(node))
    paragraphs = [fill("extract" if task else "fields", fields=fields)]
    if evidence:
        paragraphs.append(_evidence_instructions(schema))
    return "\n\n".join(paragraphs)


def _is_listed(node: Node) -> bool:
    """An object is shown by its fields, so it gets a line of its own only to carry a description."""
    if node.kind is Kind.OBJECT:
        return bool(node.field and node.description)
    return True


def _field_line(node: Node) -> str:
    form = " | ".join(map(str, node.enum)) or _ISO_FORMS.get(node.kind, node.kind)
    if node.nullable:
        form += " | null"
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
