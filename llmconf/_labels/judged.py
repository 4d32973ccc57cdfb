"""The values that an answer is compared with: those that the caller got."""

from copy import deepcopy
from typing import Any, NamedTuple

from llmconf._schema.nodes import CONTAINER_KINDS, entries
from llmconf._schema.paths import split_path, value_at
from llmconf._schema.tracing import Trace, Validation, trace_data
from llmconf.store._records import Record


class Judged(NamedTuple):
    values: Any
    """The data as plain JSON, under the paths of the extraction's fields."""
    trace: Trace
    order_is_known: bool = True
    """Whether the rows are in the order in which the caller got them."""


def judged_values(record: Record) -> Judged:
    """Return what the caller of an extraction got."""
    if record.scoring.validated is None:
        return Judged(record.result.json_data, record.scoring.trace)
    return _of_first_release(record)


def serialised_values(record: Record) -> tuple[dict[str, Any], Trace]:
    """For a record of the first release, return how the model serialised each value, by its field's path."""
    root, raw = record.schema.root, record.result.raw
    values, trace = trace_data(root, raw, record.scoring.validated, Validation(True, True))
    serialised = {}
    for path, node, value in entries(root, values):
        source = trace.sources.get(path, path)
        if source is None and path in record.result.fields and "[" not in path:
            source = path
        if source in record.result.fields and node.kind not in CONTAINER_KINDS:
            serialised[source] = value
    return serialised, trace


def _of_first_release(record: Record) -> Judged:
    """Its fields follow the voted JSON, and it kept the data only as the model's serialisers wrote it."""
    values, trace = deepcopy(record.result.raw), Trace()
    serialised, moves = serialised_values(record)
    for path, value in serialised.items():
        voted = value_at(values, path)
        if voted == value:
            continue
        if isinstance(voted, str):
            # A validator or a serialiser may have made this text, and nothing tells which.
            trace.spellings[path] = value
            continue
        if voted is None:
            trace.defaults.append(path)
        _put(values, path, value)
    return Judged(values, trace, order_is_known=not any(moves.sources.values()))


def _put(data: Any, path: str, value: Any) -> None:
    *steps, last = split_path(path)
    for step in steps:
        data = data[step]
    data[last] = value
