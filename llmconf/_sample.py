"""One reply of a model, the same for every provider."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from llmconf.errors import InputError

Token = tuple[str | Sequence[int], float]
"""A token's text, or its byte values where it splits a character, and its logprob."""


@dataclass(frozen=True, slots=True)
class Sample:
    content: str = field(repr=False)
    """The data as JSON text, without evidence. It may be invalid, or inside a code fence."""
    logprobs: Sequence[Token] | None = field(default=None, repr=False)
    """Tokens that rebuild `content`."""
    quotes: Mapping[str, str] = field(default_factory=dict, repr=False)
    """By field path in this sample. A row's entry stands for cells that have none."""
    self_reports: Mapping[str, float] = field(default_factory=dict, repr=False)
    """Scores in 0..1 by field path. A row's or list's entry stands for cells that have none."""
    failure: str | None = None
    """Why the reply must not vote, in a word or two: "cut off", "refused", "filtered", "invalid"."""
    repeat: bool = False
    """Not a fresh draw (served from a cache, or bound to equal another), so no proof of agreement."""
    model: str | None = None
    """The model that wrote it, where that is known."""
    prompt: str | None = None
    """The version of the prompt that it answers, where that is known."""

    @classmethod
    def from_json(cls, given: object) -> "Sample":
        """Read a recorded sample: a `Sample`, the reply's text, or an object with `content`."""
        if isinstance(given, Sample):
            return given
        if isinstance(given, str):
            return cls(given)
        if not isinstance(given, Mapping) or not isinstance(given.get("content", 0), str | None):
            raise InputError('a sample must be the text of a reply, or an object with a string "content"')
        for key, kind in (("logprobs", list | tuple), ("quotes", Mapping), ("self_reports", Mapping)):
            if given.get(key) is not None and not isinstance(given[key], kind):
                expected = "an object keyed by field path" if kind is Mapping else "a list of pairs"
                raise InputError(f'a sample\'s "{key}" must be {expected}')
        for key in ("model", "prompt"):
            if not isinstance(given.get(key), str | None):
                raise InputError(f'a sample\'s "{key}" must be a string')
        return cls(
            given["content"] or "",
            given.get("logprobs") or None,
            given.get("quotes") or {},
            given.get("self_reports") or {},
            given.get("failure"),
            bool(given.get("repeat")),
            given.get("model"),
            given.get("prompt"),
        )

    def to_json(self) -> dict[str, Any]:
        optional = ("logprobs", "quotes", "self_reports", "failure", "repeat", "model", "prompt")
        return {"content": self.content} | {key: value for key in optional if (value := getattr(self, key))}
