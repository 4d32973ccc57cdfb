"""How a run ends early, and how a provider's error is put into one line."""

import re

from llmconf.errors import LlmconfError
from llmconf.providers import _errors
from llmconf.providers.api import string

_ECHO = 16
"""A message that shares this many characters in a row with the document is taken to quote it."""
_WORD = re.compile(r"\w{4,}|\d+(?:\W\d+)+")


class RunStopped(LlmconfError):
    """No further document can succeed. What was paid for is in the store."""


class CostLimit(RunStopped):
    """The next request might pass `--max-cost`."""


class RequestFailed(LlmconfError):
    """One document got no reply."""


def explain(error: BaseException, *secrets: str) -> str:
    """A provider may quote the key or the document in its message, which is then left out.

    So is any single word or number that the message shares with them.
    """
    body, status = getattr(error, "body", None), _errors.status(error)
    said = string(_errors.from_error_body(body, "message")) or str(error)
    said = " ".join(said.split())[:300]
    flat = [" ".join(secret.split()) for secret in secrets if secret.strip()]
    pieces = [said[i : i + _ECHO] for i in range(len(said) - _ECHO + 1)]
    quoted = any((len(text) > 5 and text in said) or any(piece in text for piece in pieces) for text in flat)
    if status == 401:
        return "the provider refused the API key (status 401)"
    code = string(getattr(error, "code", None)) or string(getattr(error, "error_code", None))
    said = _WORD.sub(lambda word: "..." if any(word[0] in text for text in flat) else word[0], said)
    name = " ".join(filter(None, [f"status {status}" if status else type(error).__name__, code]))
    return name if quoted or not said else f"{name}: {said}"
