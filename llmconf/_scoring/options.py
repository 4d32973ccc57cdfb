"""llmconf's own keywords of a call. `wrap`, `score`, `extract` and `run` all take them from here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, TypedDict

from llmconf import limits
from llmconf._schema import Rule
from llmconf._signals.user_code import UserSignal
from llmconf.errors import InputError, LimitError

SampleCount = int | Literal["auto"]


@dataclass(frozen=True)
class Options:
    """The keywords with their defaults. A bad value raises `InputError`, before anything is paid for."""

    document_id: str | None = None
    doc_class: str | None = None
    prompt_version: str | None = None
    n_samples: SampleCount = 5
    rules: Sequence[Rule] = ()
    signals: Mapping[str, UserSignal] = field(default_factory=dict)
    borrow_from: str | None = None

    def __post_init__(self) -> None:
        _check_sample_count(self.n_samples)
        if not isinstance(self.rules, Sequence) or not all(isinstance(rule, Rule) for rule in self.rules):
            raise InputError("rules must be a list of llmconf.Rule")
        if not isinstance(self.signals, Mapping) or not all(map(callable, self.signals.values())):
            raise InputError("signals must map each name to a function of (path, value, document)")
        for name, value in (("doc_class", self.doc_class), ("borrow_from", self.borrow_from)):
            if value is not None and not (isinstance(value, str) and value.strip()):
                raise InputError(f"{name} must be the name of a class")

    def updated(self, keywords: Mapping[str, Any]) -> "Options":
        """These options with a call's keywords in their place. Other keys, and None, are ignored."""
        changes = {name: keywords[name] for name in OPTION_NAMES if keywords.get(name) is not None}
        return replace(self, **changes) if changes else self


OPTION_NAMES = tuple(option.name for option in fields(Options))


class OptionKeywords(TypedDict, total=False):
    """`Options` as a type checker sees them in `**keywords`."""

    document_id: str | None
    doc_class: str | None
    prompt_version: str | None
    n_samples: SampleCount | None
    rules: Sequence[Rule] | None
    signals: Mapping[str, UserSignal] | None
    borrow_from: str | None


def _check_sample_count(n_samples: object) -> None:
    if n_samples == "auto":
        return
    if type(n_samples) is not int or n_samples < 1:
        raise InputError(f'n_samples must be a whole number from 1, or "auto", not {n_samples!r}')
    if n_samples > limits.MAX_SAMPLES:
        raise LimitError(f"n_samples is {n_samples}, and the limit is {limits.MAX_SAMPLES}")


DEFAULT_OPTIONS = Options()
