"""The most tokens that a request can be charged for, however long its reply turns out to be."""

import json
import math

from llmconf._client.plan import Plan
from llmconf._documents.sending import page_count
from llmconf.providers import LENGTH_KEYS
from llmconf.providers._json import count, omit
from llmconf.providers._request import Request
from llmconf.providers.reply import SampleRequest

_HIDDEN_PROMPT_TOKENS = 1_000
"""A provider adds instructions of its own for an output format."""
_MOST_TOKENS_PER_PAGE = 50_000
"""gpt-4o-mini counts up to 48,169 tokens for an image, and other models far fewer."""
_CACHE_WRITE_SURCHARGE = 1.25
"""Input that is written to the prompt cache can cost this many times the plain rate."""
_LONGEST_REPLY = 128_000
_LONGEST_REPLY_BY_MODEL = {"gpt-4o": 16_384, "gpt-4.1": 32_768}
"""The tokens at which a model ends a reply, its reasoning included, by the start of the model's name."""


def most_input_tokens(plan: Plan, sends_pages: bool) -> int:
    """No tokenizer makes more than one token of a byte."""
    body = plan.request.body(SampleRequest())
    document = plan.job.document
    tokens = _HIDDEN_PROMPT_TOKENS
    if sends_pages and document and document.file:
        body = omit(body, plan.request.api.prompt_keys[-1])
        # A provider reads a PDF's text as well as its pages.
        tokens += page_count(document.file) * _MOST_TOKENS_PER_PAGE + _size_in_bytes(document.text)
    tokens += _size_in_bytes(json.dumps(body, ensure_ascii=False))
    return math.ceil(tokens * _CACHE_WRITE_SURCHARGE)


def most_sample_tokens(request: Request, longest_seen: float) -> int:
    """Return the request's own limit on a reply's length, or the model's if it has none that is heeded."""
    length_limit = max(count(request.params, key) for key in LENGTH_KEYS)
    if length_limit and longest_seen <= length_limit:
        return length_limit
    return max(_longest_reply_of(request.model), length_limit, math.ceil(longest_seen))


def _longest_reply_of(model: str) -> int:
    for start, tokens in _LONGEST_REPLY_BY_MODEL.items():
        if model.startswith(start):
            return tokens
    return _LONGEST_REPLY


def _size_in_bytes(text: str) -> int:
    return len(text.encode("utf-8", "replace"))
