"""What a provider's error means for retrying. Both SDKs' errors have the same attributes."""

import math
import re
import sys
import time
from collections.abc import Callable
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from typing import Any

from llmconf.providers._json import dig, string

MAX_RETRY_AFTER = 120.0
"""Seconds. A server that asks for a longer wait gets no retry."""

_FATAL_STATUSES = (HTTPStatus.UNAUTHORIZED, HTTPStatus.PAYMENT_REQUIRED)
_BILLING_STATUSES = (HTTPStatus.BAD_REQUEST, HTTPStatus.FORBIDDEN, HTTPStatus.TOO_MANY_REQUESTS)
_RETRY_STATUSES = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.CONFLICT, HTTPStatus.TOO_MANY_REQUESTS)
"""Every 5xx is retried too."""
_BILLING = re.compile(
    r"insufficient_quota|credit.balance(_| is too low)|(spend|usage).limit|billing_(error|hard|not)"
    r"|exceeded your current quota",
    re.I,
)
_RETRY_AFTER_FORMATS: tuple[tuple[str, Callable[[str], float]], ...] = (
    ("retry-after-ms", lambda milliseconds: float(milliseconds) / 1000),
    ("retry-after", float),
    ("retry-after", lambda date: parsedate_to_datetime(date).timestamp() - time.time()),
)
"""A header, and how to read it as seconds. The first that can be read counts."""


def from_error_body(body: Any, name: str) -> Any:
    """Return a member of an error's body. OpenRouter nests the error, and vLLM does not."""
    return dig(body, "error", name) or dig(body, name)


def status(error: BaseException) -> int | None:
    """Return the error's HTTP status, or None if no reply came."""
    if not _sent_as_success(error):
        return getattr(error, "status_code", None)
    code = from_error_body(getattr(error, "body", None), "code")
    return code if isinstance(code, int) else HTTPStatus.BAD_GATEWAY.value


def _sent_as_success(error: BaseException) -> bool:
    """Some gateways send an error in the body of a reply with status 200."""
    return getattr(error, "status_code", None) == HTTPStatus.OK


def error_text(error: BaseException) -> str:
    """Return the error's parameter, codes and message, as one text to search."""
    details = [string(getattr(error, name, None)) for name in ("param", "code", "type", "error_code")]
    return " ".join(filter(None, [*details, str(error)]))


def is_provider_error(error: BaseException) -> bool:
    """Return False for a mistake of the caller's that the SDK caught, such as an unknown keyword."""
    # An SDK that has not been imported cannot have raised it.
    for sdk in (sys.modules.get("openai"), sys.modules.get("anthropic")):
        if isinstance(error, (getattr(sdk, "APIError", ()), getattr(sdk, "RetryableError", ()))):
            return True
    return False


def is_fatal(error: BaseException) -> bool:
    """Return whether no other request can succeed, because the key, the bill or the call is at fault."""
    code = status(error)
    if not is_provider_error(error) or code in _FATAL_STATUSES:
        return True
    # A server's own fault may quote the document, and a bank statement has a credit balance too.
    if code not in _BILLING_STATUSES and not _sent_as_success(error):
        return False
    return bool(_BILLING.search(f"{error_text(error)} {getattr(error, 'body', '')}"))


def can_retry(error: BaseException) -> bool:
    if is_fatal(error) or (retry_after(error) or 0) > MAX_RETRY_AFTER:
        return False
    should_retry = _headers(error).get("x-should-retry")
    if should_retry in ("true", "false"):
        return bool(should_retry == "true")
    code = status(error)
    return code is None or code in _RETRY_STATUSES or code >= HTTPStatus.INTERNAL_SERVER_ERROR


def _headers(error: BaseException) -> Any:
    return getattr(getattr(error, "response", None), "headers", {})


def retry_after(error: BaseException) -> float | None:
    """Return the seconds that the server asks to wait, or None if it does not say."""
    headers = _headers(error)
    for name, to_seconds in _RETRY_AFTER_FORMATS:
        try:
            seconds = to_seconds(headers[name])
        except (KeyError, ValueError):
            continue
        if not math.isnan(seconds):
            return max(seconds, 0.0)
    return None
