"""An `Extraction` with chosen confidences, for testing the code that acts on one."""

import uuid
from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic_core import to_jsonable_python

from llmconf._schema import compile_schema
from llmconf._schema.nodes import entries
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
    """`data` is a pydantic instance or a dict. A field is accepted at or above `threshold`.

    Confidences go by field path, or as keywords: `make_extraction(invoice, total=0.4)`.
    The document's confidence is the lowest of its fields'.
    """
    raw = to_jsonable_python(data, by_alias=True)
    schema = compile_schema(_shape(raw) if isinstance(data, dict) else type(data))
    chosen = {schema.resolve(path): value for path, value in {**(confidences or {}), **by_name}.items()}
    fields = {}
    for path, node, value in entries(schema.root, raw):
        confidence = chosen.pop(path, default)
        if not 0 <= confidence <= 1:
            raise InputError(f"the confidence of {path} must be from 0 to 1, not {confidence}")
        accepted = confidence >= threshold
        fields[path] = FieldResult(
            len(value or ()) if node.item else value,
            confidence,
            "accept" if accepted else "review",
            review_probability=float(not accepted),
        )
    if chosen:
        raise InputError(f"the data has no value at {min(chosen)!r}")
    whole = min(result.confidence for result in fields.values())
    return Extraction(
        id=uuid.uuid4().hex,
        document_id="test",
        doc_class=schema.name,
        data=data,
        raw=raw,
        confidence=whole,
        decision="accept" if whole >= threshold else "review",
        fields=fields,
        calibration=Calibration("fitted"),
        samples_drawn=5,
        samples_valid=5,
    )


def _shape(value: Any) -> dict[str, Any]:
    """A JSON Schema with the value's objects and lists."""
    if isinstance(value, list):
        shapes = [_shape(row) for row in value if row is not None]
        distinct = [shape for i, shape in enumerate(shapes) if shapes.index(shape) == i]
        return {"type": "array", "items": {"anyOf": distinct}}
    if isinstance(value, dict):
        return {"type": "object", "properties": {name: _shape(part) for name, part in value.items()}}
    return {}
