"""An `Extraction` with chosen confidences, for testing the code that acts on one."""

import uuid
from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic_core import to_jsonable_python

from llmconf._schema import compile_schema
from llmconf._schema.nodes import entries
from llmconf._scoring.options import DEFAULT_SAMPLE_COUNT
from llmconf.errors import InputError
from llmconf.result import Calibration, Extraction, FieldResult

T = TypeVar("T")


def make_extraction(
    data: T,
    confidences: Mapping[str, float] | None = None,
    *,
    default: float = 0.99,
    threshold: float = 0.9,
    **by_name: float,
) -> Extraction[T]:
    """Build an `Extraction` with the confidences that you choose, without any model or scoring.

    Args:
        data: A pydantic instance or a dict.
        confidences: Confidences by path, such as `{"items[0].price": 0.4}`.
        default: The confidence of every other field.
        threshold: A field is accepted if its confidence is at least this.
        **by_name: Confidences for paths that are plain names, such as `total=0.4`.

    Returns:
        An extraction of `data`. The document's confidence is the lowest of its fields'.

    Raises:
        InputError: The data has no value at a path, or a confidence is not from 0 to 1.

    Example:
        >>> result = make_extraction({"vendor": "Larkham Bakery", "total": 27.8}, total=0.4)
        >>> result.fields["vendor"].decision, result.fields["total"].decision, result.confidence
        ('accept', 'review', 0.4)
    """
    raw = to_jsonable_python(data, by_alias=True)
    schema = compile_schema(_schema_of(raw) if isinstance(data, dict) else type(data))
    requested = {**(confidences or {}), **by_name}
    unused = {schema.resolve(path): confidence for path, confidence in requested.items()}
    fields = {}
    for path, node, value in entries(schema.root, raw):
        # The value of a list's own field is its length.
        field_value = len(value or ()) if node.is_collection else value
        fields[path] = _field_result(path, field_value, unused.pop(path, default), threshold)
    if unused:
        raise InputError(f"the data has no value at {min(unused)!r}")
    lowest = min(field.confidence for field in fields.values())
    return Extraction(
        id=uuid.uuid4().hex,
        document_id="test",
        doc_class=schema.name,
        data=data,
        raw=raw,
        confidence=lowest,
        decision="accept" if lowest >= threshold else "review",
        fields=fields,
        calibration=Calibration("fitted"),
        samples_drawn=DEFAULT_SAMPLE_COUNT,
        samples_valid=DEFAULT_SAMPLE_COUNT,
    )


def _field_result(path: str, value: Any, confidence: float, threshold: float) -> FieldResult:
    if not 0 <= confidence <= 1:
        raise InputError(f"the confidence of {path} must be from 0 to 1, not {confidence}")
    if confidence >= threshold:
        return FieldResult(value, confidence, "accept", review_probability=0.0)
    return FieldResult(value, confidence, "review", review_probability=1.0)


def _schema_of(value: Any) -> dict[str, Any]:
    """Return a JSON Schema with the value's objects and lists, which allows anything else."""
    if isinstance(value, dict):
        return {"type": "object", "properties": {name: _schema_of(part) for name, part in value.items()}}
    if not isinstance(value, list):
        return {}
    row_schemas = []
    for row in value:
        row_schema = _schema_of(row)
        if row is not None and row_schema not in row_schemas:
            row_schemas.append(row_schema)
    return {"type": "array", "items": {"anyOf": row_schemas}}
