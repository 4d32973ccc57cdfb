"""Cut a reply's tokens down to those of a part of its text."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate

from llmconf._sample import Token
from llmconf.providers.api import Json

FLOOR = -100.0
"""OpenAI writes -9999 for a token outside its top 20."""


def _encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def clip(entries: Sequence[Json] | None, text: str, start: int, end: int) -> list[Json] | None:
    """The entries that spell `text[start:end]`, or None if they do not spell the text."""
    try:
        pieces = [bytes(e["bytes"]) if e.get("bytes") else _encode(e["token"]) for e in entries or ()]
    except (AttributeError, KeyError, TypeError, ValueError):
        return None
    # Servers add tokens for thinking and for the end of the turn, and trim the text.
    trimmed = text.strip()
    offset = b"".join(pieces).rfind(_encode(trimmed))
    if not entries or offset < 0 or start >= end:
        return None
    low = offset + len(_encode(text[:start].lstrip()))
    high = low + len(_encode(text[start:end]))
    ends = list(accumulate(map(len, pieces)))
    first, last = bisect_right(ends, low), bisect_left(ends, high)
    kept = list(entries[first : last + 1])
    for i in {first, last}:
        begins = ends[i] - len(pieces[i])
        part = pieces[i][max(low - begins, 0) : high - begins]
        kept[i - first] = entries[i] | {"token": part.decode("utf-8", "replace"), "bytes": list(part)}
    return kept


def as_tokens(entries: Sequence[Json] | None) -> list[Token] | None:
    """None if any logprob is missing, since the others would overstate the whole."""
    tokens: list[Token] = []
    for entry in entries or ():
        text, values, logprob = entry.get("token"), entry.get("bytes"), entry.get("logprob")
        if type(logprob) is not float or not FLOOR <= logprob <= 0:
            if not isinstance(logprob, int | float) or math.isnan(logprob):
                return None
            logprob = min(max(logprob, FLOOR), 0.0)
        # A token that splits a character has only a stand-in for its text.
        if values and not (isinstance(text, str) and text.encode("utf-8", "replace") == bytes(values)):
            text = values
        tokens.append((text or "", logprob))
    return tokens or None
