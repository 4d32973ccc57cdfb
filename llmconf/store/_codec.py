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
    return _UNSAFE.sub(lambda found: f"\ufffd{ord(found[0]):04x}", text)


def _unescape(text: str) -> str:
    return text if text.isascii() else _ESCAPED.sub(lambda found: chr(int(found[1], 16)), text)


def _plain(value: Any) -> Any:
    """What `json` cannot write itself: numpy values, other mappings, and a token's bytes."""
    if hasattr(value, "tolist"):
        return value.tolist()
    return dict(value) if isinstance(value, Mapping) else list(value)


# The standard library's encoder, because faster ones refuse surrogates, NaN or integers past 64 bits.
_dumps = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=_plain).encode


class AnyText(TypeDecorator[str]):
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


def pack(value: Any) -> bytes | None:
    """Compress JSON for a `PackedJson` column. Callers do it before they take the write lock."""
    return None if value is None else zlib.compress(_dumps(value).encode("utf-8", "surrogatepass"), 1)


class PackedJson(TypeDecorator[Any]):
    """Takes what `pack` made, and gives back the value."""

    impl = LargeBinary
    cache_ok = True

    def process_result_value(self, value: bytes | None, dialect: Dialect) -> Any:
        return value and json.loads(zlib.decompress(value).decode("utf-8", "surrogatepass"))
