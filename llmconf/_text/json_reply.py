"""Find the JSON in a model's reply."""

import re

from llmconf._text.patterns import lazy_pattern

_BYTE_ORDER_MARK = "\ufeff"
_FENCE_OPENING = lazy_pattern(r"```[\w-]*\s*(?=\{)")
"""With any language name, such as json or json5."""
_FENCED_OBJECT = lazy_pattern(r"\{.*\}(?=\s*```)", re.DOTALL)
"""It runs to the last closing fence, so backticks inside a value do not end it."""


def find_json(reply: str) -> tuple[int, int]:
    """Return where the JSON of a reply starts and ends. The caller finds out whether it is valid.

    It is the object in a code fence or, failing that, the whole reply without white space and a byte-order
    mark. Two fenced objects give one span that is not valid JSON, since either could be the answer.
    """
    trimmed = reply.lstrip().removeprefix(_BYTE_ORDER_MARK).lstrip()
    start = len(reply) - len(trimmed)
    if not trimmed.startswith("{"):
        opening = _FENCE_OPENING.search(reply, start)
        fenced = _FENCED_OBJECT.match(reply, opening.end()) if opening else None
        if fenced:
            return fenced.span()
    return start, start + len(trimmed.rstrip())
