"""Which part of a request a provider's error rejects. Servers say so only in prose, each in its own way."""

import re
from enum import Enum, auto

from llmconf.providers._errors import error_text, is_fatal, status


class Rejection(Enum):
    LOGPROBS = auto()
    N = auto()
    PROMPT_CACHE = auto()
    TEMPERATURE = auto()
    OUTPUT_FORMAT = auto()
    """The server enforces no schema at all, or cannot be made to call a tool."""
    COMPLEX_SCHEMA = auto()
    INVALID_SCHEMA = auto()
    LONG_REQUEST = auto()
    UNKNOWN = auto()
    """The request is bad, and the error names no part of it."""


_BAD_REQUEST_STATUSES = (400, 422)
_REJECTION_STATUSES = (*_BAD_REQUEST_STATUSES, 403, 404, 500, 501)
"""Self-hosted servers reject a parameter with 500, and OpenRouter with 404."""

_FILTERED = re.compile(r"content.(filter|policy|management)|invalid_prompt", re.I)
_TOO_LONG = re.compile(r"context.(length|window|size)|prompt is too long|maximum context", re.I)
_TOO_COMPLEX = re.compile(
    r"too complex|grammar|too many (param|optional|propert|states)|union types|levels of nesting"
    r"|(schema|propert|enum|nesting).{0,80}(exceed|limit|too (large|deep|many)|maximum|at most)",
    re.I,
)
_INVALID_SCHEMA = re.compile(r"invalid.(json.)?schema|format\.schema", re.I)
_PARAMETER_PATTERNS = {
    Rejection.LOGPROBS: r"log.?probs|^include\b",
    Rejection.N: r"(?<![\w\\/'’-])n(?![\w/-])|'n'|n_cmpl|candidate.?count"
    r"|(one|multiple) (candidate|(completion )?choice)",
    Rejection.PROMPT_CACHE: r"cache_control|prompt.cach",
    Rejection.TEMPERATURE: r"temperature|top_[pk]",
    Rejection.OUTPUT_FORMAT: r"(response|output|text).format|json.schema|output_config|structured.output"
    r"|tool_choice",
}
_LARGEST_N = re.compile(r"(?:<=|at most|less than or equal to|maximum of|between 1 and) (\d+)(?!\d| ?<=)")


def rejections(error: BaseException) -> list[Rejection]:
    """Return what the provider may have rejected, the likeliest first."""
    text, code = error_text(error), status(error)
    if is_fatal(error) or code not in _REJECTION_STATUSES or _FILTERED.search(text):
        return []
    if named := _schema_or_length(text) or _parameters_named(text):
        return named
    if code in _BAD_REQUEST_STATUSES and not getattr(error, "param", None):
        return [Rejection.UNKNOWN]
    return []


def _schema_or_length(text: str) -> list[Rejection]:
    if _TOO_LONG.search(text):
        return [Rejection.LONG_REQUEST]
    if _TOO_COMPLEX.search(text):
        return [Rejection.COMPLEX_SCHEMA]
    # "Extra inputs are not permitted" rejects the parameter itself, whatever the schema in it.
    if _INVALID_SCHEMA.search(text) and "not permitted" not in text:
        return [Rejection.INVALID_SCHEMA]
    return []


def _parameters_named(text: str) -> list[Rejection]:
    """Return them in the order in which the text names them."""
    positions = {}
    for rejection, pattern in _PARAMETER_PATTERNS.items():
        if match := re.search(pattern, text, re.I):
            positions[rejection] = match.start()
    return sorted(positions, key=positions.__getitem__)


def largest_n(error: BaseException) -> int:
    """Return the limit on `n` that an error states, or 1 if it states none."""
    match = _LARGEST_N.search(str(error))
    return max(int(match[1]), 1) if match else 1
