"""Which part of a request a provider's error rejects. Servers say so only in prose, each in its own way."""

import re
from enum import Enum, auto

from llmconf.providers._error_body import error_text
from llmconf.providers._errors import is_fatal, is_too_large, status


class Rejection(Enum):
    LOGPROBS = auto()
    N = auto()
    PROMPT_CACHE = auto()
    TEMPERATURE = auto()
    OUTPUT_FORMAT = auto()
    """The server enforces no schema at all, or cannot be made to call a tool."""
    THIS_OUTPUT_FORMAT = auto()
    """The server refuses the output format of this request, and may take that of another schema."""
    COMPLEX_SCHEMA = auto()
    INVALID_SCHEMA = auto()
    LONG_REQUEST = auto()
    TOKENS_PER_MINUTE = auto()
    """The request alone, with all its samples, needs more tokens than the rate limit allows."""
    LENGTH_KEY = auto()
    """The server does not know `max_completion_tokens`."""
    LENGTH_LIMIT = auto()
    """The model cannot write as many tokens as `max_tokens` allows."""
    SOME_PARAMETER = auto()
    """The server lacks one of the parameters, and does not say which."""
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
    Rejection.OUTPUT_FORMAT: r"(response|output|text).format|(json|response).schema|output_config"
    r"|structured.output|tool_choice",
    Rejection.LENGTH_KEY: r"max_completion_tokens",
    Rejection.LENGTH_LIMIT: r"max_tokens.{0,80}(maximum allowed|valid range)|valid range of max_tokens"
    r"|max_(completion_|output_)?tokens\W{1,3}is too large",
}
_UNKNOWN_PARAMETER = re.compile(r"extra inputs are not permitted|extra_forbidden", re.I)
_UNSUPPORTED = re.compile(
    r"(not|n't|only) (\w+ )?support|unsupported|unavailable|not (available|enabled|implemented)|tool_choice"
    r"|unknown (name|param|field|variant)|unrecognized|json_object|extra.(inputs|forbidden)",
    re.I,
)
_PART_OF_SCHEMA = re.compile(
    r"keyword|propert|recurs|\$ref|\$defs|(any|one|all)Of|\b(unique|prefix|min|max)(Items|Length)|multipleOf"
    r"|\b(items|pattern|enum|const|default|required|nullable|array|contains)\b|(min|max)imum"
    r"|(this|the|your|provided|invalid) (json.)?schema\b|schema (has|uses|contains|feature)|['\"]format['\"]",
    re.I,
)
_NO_ENDPOINT = re.compile(r"no endpoints found that .{0,30}parameters", re.I)
"""OpenRouter's answer under `require_parameters`."""
_LIMIT_AND_REQUESTED = re.compile(r"limit:? (\d+).{0,30}requested:? (\d+)", re.I)
_LARGEST_N = re.compile(r"(?:<=|at most|less than or equal to|maximum of|between 1 and) (\d+)(?!\d| ?<=)")


def rejections(error: BaseException) -> list[Rejection]:
    """Return what the provider may have rejected, the likeliest first."""
    if is_too_large(error):
        return [Rejection.TOKENS_PER_MINUTE, Rejection.LONG_REQUEST]
    code = status(error)
    if code not in _REJECTION_STATUSES or is_fatal(error):
        return []
    text = error_text(error)
    if _FILTERED.search(text):
        return []
    if named := _schema_or_length(text) or _parameters_named(text):
        return named
    if _NO_ENDPOINT.search(text):
        return [Rejection.SOME_PARAMETER]
    if code in _BAD_REQUEST_STATUSES and not getattr(error, "param", None):
        return [Rejection.UNKNOWN]
    return []


def _schema_or_length(text: str) -> list[Rejection]:
    if _TOO_LONG.search(text):
        return [Rejection.LONG_REQUEST]
    if _TOO_COMPLEX.search(text):
        return [Rejection.COMPLEX_SCHEMA]
    # "Extra inputs are not permitted" rejects the parameter itself, whatever the schema in it.
    if _INVALID_SCHEMA.search(text) and not _UNKNOWN_PARAMETER.search(text):
        return [Rejection.THIS_OUTPUT_FORMAT if "not permitted" in text else Rejection.INVALID_SCHEMA]
    return []


def _parameters_named(text: str) -> list[Rejection]:
    """Return them in the order in which the text names them."""
    positions = {}
    for rejection, pattern in _PARAMETER_PATTERNS.items():
        if match := re.search(pattern, text, re.I):
            positions[rejection] = match.start()
    if Rejection.OUTPUT_FORMAT in positions and not _refuses_every_schema(text):
        positions[Rejection.THIS_OUTPUT_FORMAT] = positions.pop(Rejection.OUTPUT_FORMAT)
    return sorted(positions, key=positions.__getitem__)


def _refuses_every_schema(text: str) -> bool:
    """In doubt, only this schema is taken to be refused. At worst that costs one refusal for each schema."""
    return bool(_UNSUPPORTED.search(text)) and not _PART_OF_SCHEMA.search(text)


def largest_n(error: BaseException) -> int:
    """Return the limit on `n` that an error states, or 1 if it states none."""
    match = _LARGEST_N.search(error_text(error))
    return max(int(match[1]), 1) if match else 1


def n_within_rate_limit(error: BaseException, n: int) -> int:
    """Return a smaller `n`, in proportion to the allowed and requested tokens that the error states."""
    match = _LIMIT_AND_REQUESTED.search(error_text(error))
    if match is None or int(match[1]) >= int(match[2]):
        return 1
    return max(n * int(match[1]) // int(match[2]), 1)
