"""Field paths: "items[0].price" names a value, and "items[].price" its field."""

import json
import re
from typing import Any

from llmconf.errors import InputError

_STEP = re.compile(r'\[(\d+)\]|\[("(?:[^"\\]|\\.)*")\]|(?:^|\.)([^.\[\]]+)')
_ROW = re.compile(r'(\["(?:[^"\\]|\\.)*"\])|\[\d+\]')


def child_path(path: str, name: str) -> str:
    """A name with a dot or bracket in it is quoted, so that no two values share a path."""
    if not name or "." in name or "[" in name or "]" in name:
        return f"{path}[{json.dumps(name, ensure_ascii=False)}]"
    return f"{path}.{name}" if path else name


def split_path(path: str) -> list[str | int]:
    steps: list[str | int] = []
    position = 0
    while position < len(path):
        found = _STEP.match(path, position)
        if not found:
            raise InputError(f'{path!r} is not a field path such as "total" or "items[0].price"')
        row, quoted, name = found.groups()
        try:
            steps.append(name or (json.loads(quoted) if quoted else int(row)))
        except ValueError:
            raise InputError(f"{path!r} is not a field path") from None
        position = found.end()
    return steps


def field_of(path: str) -> str:
    return _ROW.sub(lambda found: found[1] or "[]", path) if "[" in path else path


def value_at(raw: Any, path: str) -> Any:
    """None where the path leads nowhere."""
    for step in split_path(path):
        if isinstance(step, int):
            raw = raw[step] if isinstance(raw, list) and step < len(raw) else None
        else:
            raw = raw.get(step) if isinstance(raw, dict) else None
    return raw
