"""How text and JSON are kept, so that anything Python holds comes back the same from either database."""

import json
import re
import zlib
from collections.abc import Mapping
from typing import Any

from sqlalchemy import Dialect, LargeBinary, Text, TypeDecorator

# PostgreSQL refuses NUL and both drivers refuse a lone surrogate. U+FFFD is the escape, so it is escaped too.
_UNSAFE = re.compile("[\x00\ud800-\udfff\ufffd]")
_ESCAPED = re.compile("\ufffd([0-9a-f]{4})")


def _escape(text: str) -> str:
    return _UNSAFE.sub(lambda match: f"\ufffd{ord(match[0]):04x}", text)


def _unescape(text: str) -> str:
    return text if text.isascii() else _ESCAPED.sub(lambda match: chr(int(match[1], 16)), text)


def _to_plain_value(value: Any) -> Any:
    """Convert what `json` cannot write itself: numpy values, other mappings, and a token's bytes."""
    if hasattr(value, "tolist"):
        return value.tolist()
    return dict(value) if isinstance(value, Mapping) else list(value)


# Encoders that are faster than the standard library's refuse surrogates, NaN or integers past 64 bits.
_dumps = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=_to_plain_value).encode


class AnyText(TypeDecorator[str]):
    """Text that may hold any character, even those that a database refuses."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and _escape(value)

    def process_result_value(self, value: str | None, dialect: Dialect) -> str | None:
        return value and _unescape(value)


class JsonText(TypeDecorator[Any]):
    """JSON that people can read in a query. None is NULL."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        return None if value is None else _escape(_dumps(value))

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return value and json.loads(_unescape(value))


def pack(value: Any) -> bytes:
    """Compress JSON for a `PackedJson` column. Callers do it before they take the write lock."""
    return zlib.compress(_dumps(value).encode("utf-8", "surrogatepass"), zlib.Z_BEST_SPEED)


def unpack(packed: bytes) -> Any:
    return json.loads(zlib.decompress(packed).decode("utf-8", "surrogatepass"))


class PackedJson(TypeDecorator[Any]):
    """Compressed JSON. It is written as the bytes that `pack` made, and read as the value."""

    impl = LargeBinary
    cache_ok = True

    def process_result_value(self, value: bytes | None, dialect: Dialect) -> Any:
        return unpack(value) if value else None
