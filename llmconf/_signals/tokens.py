"""The logprobs of each value's own tokens, aligned on bytes."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from math import exp
from typing import Any, NamedTuple

from llmconf._schema.paths import child_path
from llmconf._signals.context import NAN, Features, SignalContext, squash
from llmconf._voting.parsing import ParsedSample
from llmconf._voting.tally import Candidate

NAMES = (
    "token_probability",
    "token_joint",
    "token_lowest",
    "token_first",
    "token_edges",
    "token_whole",
    "token_doubts",
    "token_share",
    "token_mass",
    "document_tokens",
)

_STRING = rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"'
# Skips keys and punctuation, and captures the next value or bracket.
_VALUE = re.compile(rb"(?:[\s,{}]|%s\s*:)*+(%s|[^\s,\[\]{}]+|[\[\]]|\Z)" % (_STRING, _STRING))
_QUOTE = ord('"')
_FLOOR = -30.0
"""Providers write -9999 for "next to impossible"."""
_SURE_IF_NEAR, _SURE_IF_ABSENT = 0.99, 0.8
"""Large models write invented values with logprobs near 0, which must not outweigh the text."""
_UNMEASURED = (NAN,) * len(NAMES)

Spans = dict[str, tuple[int, int]]


def value_spans(text: bytes, raw: Any) -> Spans | None:
    """The bytes of each value by path; for a list, its closing bracket. None if a key is repeated."""
    matches = _VALUE.finditer(text)
    spans: Spans = {}

    def walk(value: Any, path: str) -> None:
        if type(value) is dict:
            for name, inner in value.items():
                walk(inner, child_path(path, name))
            return
        if type(value) is list:
            next(matches)
            for i, inner in enumerate(value):
                walk(inner, f"{path}[{i}]")
        spans[path] = next(matches).span(1)

    walk(raw, "")
    return None if next(matches)[1] else spans


def _paths_in(value: Any, path: str) -> Iterator[str]:
    if type(value) is dict:
        for name, inner in value.items():
            yield from _paths_in(inner, child_path(path, name))
        return
    for i, inner in enumerate(value) if type(value) is list else ():
        yield from _paths_in(inner, f"{path}[{i}]")
    yield path


def _encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


class _Tokens(NamedTuple):
    ends: list[int]
    """Where each token ends, in the bytes of the reply's JSON."""
    logprobs: Sequence[float]
    """With a 0 after the last."""
    text: bytes
    spans: Spans


def _tokens(reply: ParsedSample, known: dict[str, Spans | None]) -> _Tokens | None:
    """None unless they rebuild the reply's text."""
    try:
        pieces, logprobs = zip(*reply.sample.logprobs or (), strict=True)
        try:
            joined = _encode("".join(pieces))
            sizes = map(len, pieces if joined.isascii() else map(_encode, pieces))
        except TypeError:
            parts = [_encode(piece) if isinstance(piece, str) else bytes(list(piece)) for piece in pieces]
            joined, sizes = b"".join(parts), map(len, parts)
        total = sum(logprobs)
        if not total <= 1e-3:
            return None
        if total < _FLOOR or max(logprobs) > 0:
            logprobs = tuple([0.0 if each > 0 else each if each > _FLOOR else _FLOOR for each in logprobs])
    except (TypeError, ValueError):
        return None
    text = _encode(reply.text)
    if (offset := joined.find(text)) < 0:
        return None
    if reply.text not in known:
        known[reply.text] = value_spans(text, reply.raw)
    if (spans := known[reply.text]) is None:
        return None
    return _Tokens(list(accumulate(sizes, initial=-offset))[1:], (*logprobs, 0.0), text, spans)


def _means(candidate: Candidate, replies: list[_Tokens | None]) -> Features | None:
    """Probabilities averaged over the samples that gave the value, in the order of `NAMES`."""
    count = 0
    joint = lowest = first = edges = whole = doubts = 0.0
    untyped = candidate.slot.node.kind == "any"
    for reply, path, value in candidate.votes or candidate.slot.givers:
        last = path
        if untyped and (inside := list(_paths_in(value, path))):
            # A dict or a tuple is one value, with the tokens of all that is in it.
            path, last = inside[0], inside[-1]
        if (tokens := replies[reply]) is None or path not in tokens.spans:
            continue
        ends, logprobs, text, spans = tokens
        start, end = spans[path][0], spans[last][1]
        i = bisect_right(ends, start)
        j = bisect_left(ends, end, i) + 1
        own = logprobs[i:j]
        total, least = sum(own), min(own)
        # The token before chooses between null and a value, and the one after ends a number.
        around = logprobs[i - 1] + logprobs[j]
        count += 1
        joint += exp(total)
        lowest += exp(least)
        first += exp(own[0] + own[1] if j - i > 1 and text[start] == _QUOTE else own[0])
        edges += exp(around)
        whole += exp(total + around)
        doubts += exp(total - least)
    if not count:
        return None
    return joint / count, lowest / count, first / count, edges / count, whole / count, doubts / count


def measure(context: SignalContext) -> list[Features]:
    known: dict[str, Spans | None] = {}
    replies = [_tokens(reply, known) if reply.sample.logprobs else None for reply in context.replies]
    if not any(replies):
        return [_UNMEASURED] * len(context.candidates)
    measured = [_means(candidate, replies) for candidate in context.candidates]
    leading = [found[4] for slot in context.vote.slots if (found := measured[slot.candidates[0].index])]
    overall = sum(leading) / len(leading) if leading else NAN
    rows: list[Features] = []
    for candidate, found, finding in zip(context.candidates, measured, context.findings, strict=True):
        if found is None:
            rows.append((*_UNMEASURED[1:], overall))
            continue
        mass, counted = found[4], found
        if len(candidate.slot.candidates) > 1:
            mass = sum(other[4] for rival in candidate.slot.candidates if (other := measured[rival.index]))
        if finding and finding.score < 1:
            most = _SURE_IF_NEAR if finding.score >= 0.5 else _SURE_IF_ABSENT
            counted = tuple(min(most, each) for each in found)
        share = found[4] / mass if mass else 1.0
        rows.append((found[0], *map(squash, counted), share, mass if mass < 1 else 1.0, overall))
    return rows
