"""Descriptions go into prompts, so each choice here is part of the version of a stored pipeline."""

import pytest

from llmconf._schema import compile_schema
from llmconf.providers._instructions import instructions


def text(description):
    return {"type": "string", "description": description}


def object_with(field):
    return {"type": "object", "properties": {"b": field}}


DEFINITIONS = {"Name": text("target"), "a/b": text("escaped")}


@pytest.mark.parametrize(
    ("part", "field", "expected"),
    [
        ({"$ref": "#/$defs/Name"}, "a", "target"),
        ({"$ref": "#/$defs/Name", "description": "beside"}, "a", "beside"),
        ({"$ref": "#/$defs/Name", "description": ""}, "a", "target"),
        ({"$ref": "#/$defs/a~1b"}, "a", ""),
        ({"$ref": "#"}, "a", "root"),
        ({"anyOf": [{"type": "null", "description": "first"}, text("second")]}, "a", "first"),
        ({"allOf": [text("first"), text("second")]}, "a", "first"),
        ({"allOf": [object_with(text("first")), object_with(text("second"))]}, "a.b", "first"),
        ({"oneOf": [object_with({"type": "string"}), object_with(text("second"))]}, "a.b", ""),
        ({"type": "array", "items": {"$ref": "#/$defs/Name"}}, "a[]", "target"),
        (text(5), "a", ""),
    ],
)
def test_a_field_takes_the_first_description_of_its_first_definition(part, field, expected):
    schema = compile_schema({"description": "root", "properties": {"a": part}, "$defs": DEFINITIONS})
    assert schema.fields[field].description == expected


def test_the_prompt_lists_an_object_only_if_it_has_a_description():
    properties = {
        "plain": object_with(text("on two\n  lines")),
        "described": object_with({"type": "string", "format": "date"}) | {"description": "The sender"},
    }
    schema = compile_schema({"description": "root", "properties": properties, "required": ["described"]})
    lines = [line for line in instructions(schema, True, False).splitlines() if line.startswith("- ")]
    assert lines == [
        "- plain.b (text | null): on two lines",
        "- described (object): The sender",
        "- described.b (YYYY-MM-DD | null)",
    ]
