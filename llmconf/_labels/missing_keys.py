"""Read the correction of a key that a dict lacks as the addition of that key."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from llmconf._schema import Node
from llmconf._schema.dict_keys import pair_keys
from llmconf._schema.paths import join_path, split_path, value_at
from llmconf.errors import InputError
from llmconf.store._records import Answer, Outcome, Record


class MissingKey(NamedTuple):
    dict_path: str
    key: str
    node: Node
    """The type of the key's value."""


def missing_key(record: Record, path: str) -> MissingKey | None:
    """Return the key that a path names, if a returned dict lacks it."""
    path, node = record.schema.find(path)
    *steps, key = split_path(path)
    if not node.is_dict_value or not isinstance(key, str) or join_path(steps) not in record.result.fields:
        return None
    returned = value_at(record.result.json_data, join_path(steps)) or {}
    return None if key in returned or pair_keys([key], returned) else MissingKey(join_path(steps), key, node)


def joined_keys(added: Any) -> dict[Any, Any]:
    """Return the keys that are added to a dict. They come as one dict, or one by one from an outcome."""
    parts = added if isinstance(added, list | tuple) else [added]
    if not all(isinstance(part, Mapping) for part in parts):
        raise InputError('give the keys that a dict lacks as a dict, such as {"K": 4.1}')
    return {key: value for part in parts for key, value in part.items()}


def with_keys_added(record: Record, answer: Answer, earlier: Mapping[str, Outcome]) -> Answer:
    """Move such corrections to `added`, where they join the keys that earlier answers have added."""
    corrected = {}
    added: dict[str, Any] = {record.schema.resolve(path): rows for path, rows in answer.added.items()}
    for path, value in answer.corrected.items():
        missing = missing_key(record, path)
        if missing is None:
            corrected[path] = value
            continue
        outcome = earlier.get(missing.dict_path)
        keys = joined_keys(added.get(missing.dict_path, outcome.missing if outcome else ()))
        if value is not None:
            added[missing.dict_path] = keys | {missing.key: value}
        elif keys.pop(missing.key, None) is not None:
            added[missing.dict_path] = keys
    return replace(answer, corrected=corrected, added=added)
