"""The keywords that llmconf adds to JSON Schema, which a provider must not see."""

from typing import Any

_OUR_KEYWORDS = ("x-match", "x-attribute", "x-aliases", "x-decimal")

# The keys inside these are the user's names, so a field that is called "x-match" stays.
_KEYED_BY_NAME = ("properties", "patternProperties", "$defs", "definitions")

# These hold the user's data, which is copied as it is.
_HOLDING_DATA = ("enum", "const", "default", "examples")


def without_keywords(schema: Any) -> Any:
    """Return a copy of a JSON Schema without llmconf's own keywords."""
    if isinstance(schema, list):
        return [without_keywords(part) for part in schema]
    if not isinstance(schema, dict):
        return schema
    copy = {}
    for keyword, value in schema.items():
        if keyword in _KEYED_BY_NAME and isinstance(value, dict):
            copy[keyword] = {name: without_keywords(part) for name, part in value.items()}
        elif keyword in _HOLDING_DATA:
            copy[keyword] = value
        elif keyword not in _OUR_KEYWORDS:
            copy[keyword] = without_keywords(value)
    return copy
