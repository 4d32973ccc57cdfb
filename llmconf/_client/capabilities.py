"""What a wrapper has learned that a model does not take, so that it is refused once and not on every call."""

import re
import threading
from collections import OrderedDict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import NamedTuple

from llmconf import limits
from llmconf.providers import LENGTH_KEYS, _errors
from llmconf.providers._request import Request
from llmconf.providers.api import dig
from llmconf.providers.reply import LITELLM_HIT, Reply, SampleRequest

_REMEMBERED = 1024
_MINTED = re.compile(r"(?=.*\d).{20}")
"""An id that is meant to be unique, as every hosted provider's is. A shorter one may be a placeholder."""


class Fallback(NamedTuple):
    warning: str
    without: frozenset[str] = frozenset()
    most: int = limits.MAX_SAMPLES
    """The largest `n`."""
    scope: str = "model"
    """Where it holds: for the "model", for this "schema" too, or only in this "call".

    A "guess" may be about one document or one bad moment. It holds for the schema once it is made twice.
    """


def _fallback(warning: str, *without: str, most: int = limits.MAX_SAMPLES, scope: str = "model") -> Fallback:
    return Fallback(warning, frozenset(without), most, scope)


_NO_EVIDENCE = "so there are no quotes or self-reported scores"
_ONE_BY_ONE = "so each sample was a request of its own"
NO_LOGPROBS = _fallback("the model refuses logprobs, so token_probability is null", "logprobs")
NO_TEMPERATURE = _fallback(
    "the model refuses another temperature, so one sample was drawn and agreement is null", "variety"
)
NO_CACHE = _fallback("the server refuses prompt caching, so each sample paid for the whole input", "cache")
NO_SCHEMA = _fallback("the model refuses to enforce the schema, so the prompt asked for it instead", "schema")
HARD_SCHEMA = NO_SCHEMA._replace(scope="schema")
HARD_EVIDENCE = _fallback(
    f"the schema with evidence is too complex, {_NO_EVIDENCE}", "evidence", scope="schema"
)
LONG_EVIDENCE = _fallback(
    f"the request with evidence is too long, {_NO_EVIDENCE}", "evidence", most=1, scope="call"
)
UNUSABLE_WITH_EVIDENCE = _fallback(
    f"no reply with evidence was whole and valid, so the samples were drawn again without, {_NO_EVIDENCE}",
    "evidence",
    scope="guess",
)
PLAIN = _fallback(
    "the server takes only the plain request, so there are no logprobs, and no evidence",
    *("logprobs", "evidence", "cache"),
    most=1,
    scope="guess",
)
CACHING_PROXY = _fallback("the LiteLLM proxy caches replies, so it is now told not to", "proxy cache")
IGNORES_N = _fallback(f"the server ignores n, {_ONE_BY_ONE}", most=1)
REUSES_IDS = _fallback("the server reuses its ids, so a response cache cannot be seen by them", "ids")
NO_USAGE = _fallback("the server counts no tokens, so a response cache cannot be seen by that", "usage")


def fallbacks_shown_by(replies: Sequence[Reply], request: Request) -> Iterator[Fallback]:
    """What the replies of one extraction give away about the server."""
    if any(reply.ask.n > 1 and len(reply.samples) == 1 for reply in replies):
        yield IGNORES_N
    if any(LITELLM_HIT in reply.headers for reply in replies):
        yield CACHING_PROXY
    one_id = len({reply.id for reply in replies}) == 1
    for one, other in combinations([reply for reply in replies if not reply.cached], 2):
        differ = one.wording != other.wording
        if one.id and one.id == other.id and (differ or (one_id and not _MINTED.match(one.id))):
            yield REUSES_IDS
        # A cache has one answer to a request.
        if one.free and other.free and differ and request.body(one.ask) == request.body(other.ask):
            yield NO_USAGE


def fallback_for(error: BaseException, request: Request, ask: SampleRequest, proven: bool) -> Fallback | None:
    """What to ask for instead. A refusal of the caller's own settings is the caller's error.

    `proven` says that a request of this form has been answered before.
    """
    without = request.without | ask.without
    evidence = "evidence" not in without
    logprobs = request.has_logprobs and not request.wants_logprobs and "logprobs" not in without
    # With evidence=False, the caller's prompt and schema are left alone.
    loosen = "schema" not in without and (request.task or "evidence" not in request.without)
    most = _errors.largest_n(error)
    most = most if most < ask.n else 1
    fewer = f"the model takes n up to {most}" if most > 1 else f"the model refuses n, {_ONE_BY_ONE}"
    options = [
        ("logprobs", logprobs, NO_LOGPROBS),
        ("n", ask.n > 1, _fallback(fewer, most=most)),
        ("cache", ask.cache and "cache" not in without, NO_CACHE),
        ("variety", bool(ask.index and request.greedy), NO_TEMPERATURE),
        ("schema", loosen, NO_SCHEMA),
        ("complexity", evidence, HARD_EVIDENCE),
        ("complexity", loosen, HARD_SCHEMA),
        ("invalid schema", evidence, HARD_EVIDENCE),
        ("invalid schema", loosen and request.task, HARD_SCHEMA),
        ("length", evidence, LONG_EVIDENCE),
        ("unknown", not proven and (evidence or logprobs or ask.n > 1), PLAIN),
    ]
    said = _errors.rejected_features(error)
    return next((lesson for name in said for about, fits, lesson in options if about == name and fits), None)


@dataclass
class _Known:
    lessons: dict[Fallback, None] = field(default_factory=dict)
    guesses: set[Fallback] = field(default_factory=set)
    proven: bool = False


class CapabilityCache:
    """Shared by all the calls on a wrapper and its copies."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._known: OrderedDict[Hashable, _Known] = OrderedDict()

    def recall(self, request: Request) -> tuple[list[Fallback], bool]:
        """What holds for this request, and whether one like it has had a usable answer."""
        with self._lock:
            model, schema = self._of(request)
            return [*model.lessons, *schema.lessons], schema.proven

    def confirm(self, request: Request, lessons: Iterable[Fallback]) -> None:
        """A request shaped by these lessons has had a usable answer."""
        with self._lock:
            model, schema = self._of(request)
            settled = True
            for lesson in lessons:
                if lesson.scope == "model":
                    model.lessons[lesson] = None
                elif lesson.scope == "schema" or (lesson in schema.guesses and not schema.proven):
                    schema.lessons[lesson] = None
                else:
                    schema.guesses.update([lesson] if lesson.scope == "guess" else [])
                    settled = False
            schema.proven |= settled

    def _of(self, request: Request) -> tuple[_Known, _Known]:
        params = request.params
        # One model takes logprobs or a forced tool only with its reasoning off.
        reasoning = (
            params.get("reasoning_effort"),
            dig(params, "reasoning", "effort"),
            dig(params, "thinking", "type"),
        )
        model = (request.api.name, request.server.url, request.model, request.target.tool, str(reasoning))
        room = [params.get(key) for key in LENGTH_KEYS]
        return self._entry(model), self._entry((model, request.schema.digest, request.without, str(room)))

    def _entry(self, key: Hashable) -> _Known:
        known = self._known.get(key) or self._known.setdefault(key, _Known())
        self._known.move_to_end(key)
        if len(self._known) > _REMEMBERED:
            self._known.popitem(last=False)
        return known
