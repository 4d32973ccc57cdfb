"""Read what a provider's error says, whatever the shape of its body.

Gemini sends a list, Mistral a list of details inside the message, OpenRouter another provider's body as
a string, and a proxy plain text. Any of them may repeat the request, and with it the document.
"""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from llmconf.providers._json import dig, string, walk

_PARAMETER_KEYS = ("param", "loc", "field")
_CODE_KEYS = ("code", "type", "error_code", "error_type", "status", "reason")
_ECHO_KEYS = (
    "input",
    "flagged_input",
    "failed_generation",
    "messages",
    "prompt",
    "content",
    "choices",
    "request",
    "request_body",
)
"""What these hold is the request or the model's output, and never the cause."""
_MESSAGE_KEYS = ("", "message", "msg", "error", "errors", "detail", "details", "description", "title", "raw")
"""The empty key stands for a body that is plain text."""

_WORD = re.compile(r"\w+")
_ESCAPE = re.compile(r"\\+[nrt]")
_WORDS_IN_ECHO_OF_TEXT = 4
"""A message that shares this many words in a row with one of the request's texts is quoting it."""
_WORDS_IN_ECHO_OF_JSON = 8
"""The same for the request's JSON. It is higher, since a refusal may list parameters with their values."""


def from_error_body(body: Any, name: str) -> Any:
    """Return a member of an error's body. Gemini puts the error in a list, and vLLM does not nest it."""
    if isinstance(body, list):
        body = dig(body, 0)
    return dig(body, "error", name) or dig(body, name)


def error_codes(error: BaseException) -> str:
    """Return the error's codes at any depth, such as "insufficient_quota", as one text to search."""
    return " ".join(code for code in _strings_under(error, _CODE_KEYS) if " " not in code)


def error_text(error: BaseException) -> str:
    """Return the error's parameters, codes and messages as one text, without any echo of the request."""
    parameters = _strings_under(error, _PARAMETER_KEYS)
    codes = _strings_under(error, _CODE_KEYS)
    messages = _strings_under(error, _MESSAGE_KEYS) or [str(error)]
    return " ".join([*parameters, *codes, _without_echoes(" ".join(messages), _request_body(error))])


def _strings_under(error: BaseException, keys: Sequence[str]) -> list[str]:
    return [text for key, text in _keyed_strings("", getattr(error, "body", None)) if key in keys]


def _keyed_strings(key: str, value: Any) -> Iterator[tuple[str, str]]:
    """Yield each string with the key that it is under. A string that holds JSON is read as that JSON."""
    if isinstance(value, str):
        value = _decoded(value)
    if isinstance(value, str):
        yield key, value
    elif isinstance(value, list):
        for item in value:
            yield from _keyed_strings(key, item)
    elif isinstance(value, dict):
        for name, member in value.items():
            if name.lower() not in _ECHO_KEYS:
                yield from _keyed_strings(name.lower(), member)


def _decoded(text: str) -> Any:
    try:
        decoded = json.loads(text)
    except (ValueError, RecursionError):
        return text
    return decoded if isinstance(decoded, dict | list) else text


def _request_body(error: BaseException) -> Any:
    try:
        return json.loads(error.request.content)  # type: ignore[attr-defined]
    except (AttributeError, ValueError, RuntimeError):
        # The error has no request, or its body is an upload.
        return None


def _without_echoes(message: str, request_body: Any) -> str:
    if request_body is None:
        return message
    message = _ESCAPE.sub(" ", message)
    matches = list(_WORD.finditer(message))
    words = [match[0].lower() for match in matches]
    texts = " ".join(map(string, walk(request_body)))
    as_json = json.dumps(request_body, ensure_ascii=False)
    echoed = _shared_positions(words, texts, _WORDS_IN_ECHO_OF_TEXT)
    echoed |= _shared_positions(words, as_json, _WORDS_IN_ECHO_OF_JSON)
    echoed_starts = {matches[position].start() for position in echoed}
    return _WORD.sub(lambda word: "" if word.start() in echoed_starts else word[0], message)


def _shared_positions(words: list[str], source: str, length: int) -> set[int]:
    """Return the positions of the words that are in a run of this length which the source has too."""
    runs = list(_runs(words, length))
    source_words = _WORD.findall(_ESCAPE.sub(" ", source).lower())
    shared = set(runs).intersection(_runs(source_words, length))
    return {start + offset for start, run in enumerate(runs) if run in shared for offset in range(length)}


def _runs(words: list[str], length: int) -> Iterator[tuple[str, ...]]:
    return zip(*(words[offset:] for offset in range(length)), strict=False)
