"""What a provider's error means: try again, ask for less, or give up. Both SDKs' errors look alike."""

import math
import re
import sys
import time
from email.utils import parsedate_to_datetime
from typing import Any

from llmconf.providers.api import dig, string

MAX_RETRY_AFTER = 120.0
"""Seconds. A server that asks for a longer wait gets no retry."""

_BILLING = re.compile(
    r"insufficient_quota|credit.balance(_| is too low)|(spend|usage).limit|billing_(error|hard|not)"
    r"|exceeded your current quota",
    re.I,
)
_FILTERED = re.compile(r"content.(filter|policy|management)|invalid_prompt", re.I)
_TOO_COMPLEX = re.compile(
    r"too complex|grammar|too many (param|optional|propert|states)|union types|levels of nesting"
    r"|(schema|propert|enum|nesting).{0,80}(exceed|limit|too (large|deep|many)|maximum|at most)",
    re.I,
)
_TOO_LONG = re.compile(r"context.(length|window|size)|prompt is too long|maximum context", re.I)
_NAMES = {
    "logprobs": r"log.?probs|^include\b",
    "n": r"(?<![\w\\/'’-])n(?![\w/-])|'n'|n_cmpl|candidate.?count"
    r"|(one|multiple) (candidate|(completion )?choice)",
    "cache": r"cache_control|prompt.cach",
    "variety": r"temperature|top_[pk]",
    "schema": r"(response|output|text).format|json.schema|output_config|structured.output|tool_choice",
}
_CAP = re.compile(r"(?:<=|at most|less than or equal to|maximum of|between 1 and) (\d+)(?!\d| ?<=)")


def from_error_body(body: Any, name: str) -> Any:
    """OpenRouter nests the error, and vLLM does not."""
    return dig(body, "error", name) or dig(body, name)


def status(error: BaseException) -> int | None:
    code: int | None = getattr(error, "status_code", None)
    if code == 200:
        # A gateway's error in the body of a success.
        inner = from_error_body(getattr(error, "body", None), "code")
        return inner if isinstance(inner, int) else 502
    return code


def _words(error: BaseException) -> str:
    names = ("param", "code", "type", "error_code")
    return " ".join(filter(None, [*(string(getattr(error, name, None)) for name in names), str(error)]))


def is_provider_error(error: BaseException) -> bool:
    """False for a mistake of the caller's that the SDK caught, such as an unknown keyword."""
    return _is(error, "APIError") or _is(error, "RetryableError")


def _is(error: BaseException, name: str) -> bool:
    return any(isinstance(error, getattr(sys.modules.get(sdk), name, ())) for sdk in ("openai", "anthropic"))


def is_fatal(error: BaseException) -> bool:
    """No request of this extraction can succeed: the key, the bill or the call itself is at fault."""
    code = status(error)
    if not is_provider_error(error) or code in (401, 402):
        return True
    # A server's fault may quote the document, and a bank statement has a credit balance too.
    from_gateway = getattr(error, "status_code", None) == 200
    said = f"{_words(error)} {getattr(error, 'body', '')}"
    return (code in (400, 403, 429) or from_gateway) and bool(_BILLING.search(said))


def can_retry(error: BaseException) -> bool:
    if is_fatal(error) or (retry_after(error) or 0) > MAX_RETRY_AFTER:
        return False
    told = _headers(error).get("x-should-retry")
    if told in ("true", "false"):
        return bool(told == "true")
    code = status(error)
    return code is None or code in (408, 409, 429) or code >= 500


def _headers(error: BaseException) -> Any:
    return getattr(getattr(error, "response", None), "headers", {})


def retry_after(error: BaseException) -> float | None:
    """The seconds that the server asks to wait."""
    headers = _headers(error)
    for name, read in (
        ("retry-after-ms", lambda value: float(value) / 1000),
        ("retry-after", float),
        ("retry-after", lambda value: parsedate_to_datetime(value).timestamp() - time.time()),
    ):
        try:
            seconds: float = read(headers[name])
        except (KeyError, ValueError):
            continue
        if not math.isnan(seconds):
            return max(seconds, 0.0)
    return None


def rejected_features(error: BaseException) -> list[str]:
    """What the provider may have turned down, likeliest first.

    Besides the names in `Ask.without`: "n", "complexity", "length", "invalid schema", and "unknown" for a
    bad request that names nothing.
    """
    words, code = _words(error), status(error)
    # Self-hosted servers turn a parameter down with 500, and OpenRouter with 404.
    if is_fatal(error) or code not in (400, 403, 404, 422, 500, 501) or _FILTERED.search(words):
        return []
    if _TOO_LONG.search(words):
        return ["length"]
    if _TOO_COMPLEX.search(words):
        return ["complexity"]
    if re.search(r"invalid.(json.)?schema|format\.schema", words, re.I) and "not permitted" not in words:
        return ["invalid schema"]
    found = {name: match.start() for name, said in _NAMES.items() if (match := re.search(said, words, re.I))}
    if found:
        return sorted(found, key=found.__getitem__)
    return ["unknown"] if code in (400, 422) and not getattr(error, "param", None) else []


def largest_n(error: BaseException) -> int:
    found = _CAP.search(str(error))
    return max(int(found[1]), 1) if found else 1
