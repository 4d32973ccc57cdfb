"""From a pydantic model to the JSON Schema that the store keeps."""

from typing import Any

from pydantic import BaseModel, PydanticUserError
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from llmconf.errors import SchemaError


class _Generator(GenerateJsonSchema):
    """Keeps what plain JSON Schema would lose: attribute names behind aliases, decimals, and `Match`."""

    keeps_matches = True

    def model_fields_schema(self, schema: Any) -> JsonSchemaValue:
        made, config = super().model_fields_schema(schema), self._config
        for attribute, field in schema["fields"].items():
            names = _names(field.get("validation_alias"))
            if (name := next((n for n in names if n in made["properties"]), None)) is None:
                continue
            if name != attribute:
                made["properties"][name]["x-attribute"] = attribute
            if (config.validate_by_name or config.populate_by_name) and config.validate_by_alias:
                names.append(attribute)
            if others := [other for other in names if other not in made["properties"]]:
                made["properties"][name]["x-aliases"] = others
        return made

    def decimal_schema(self, schema: Any) -> JsonSchemaValue:
        return super().decimal_schema(schema) | {"x-decimal": True}


def _names(alias: Any) -> list[str]:
    """The plain keys that a field is read from. A list is a path, and a list of lists a choice of paths."""
    if not isinstance(alias, list):
        return [alias] if alias else []
    return [path[0] for path in (alias if isinstance(alias[0], list) else [alias]) if len(path) == 1]


def json_schema_of(model: type[BaseModel]) -> dict[str, Any]:
    try:
        return model.model_json_schema(schema_generator=_Generator)
    except PydanticUserError as error:
        raise SchemaError(f"{model.__name__} has no JSON Schema: {error.message}") from error
