"""llmconf's own keywords of a call. `wrap`, `score`, `extract` and `run` all take them from here."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, TypedDict

from llmconf import limits
from llmconf._schema import Rule
from llmconf._signals.user_code import UserSignal
from llmconf.errors import InputError, LimitError

SampleCount = int | Literal["auto"]
DEFAULT_SAMPLE_COUNT = 5


@dataclass(frozen=True)
class Options:
    """The keywords with their defaults. A bad value raises `InputError`, before anything is paid for."""

    document_id: str | None = None
    doc_class: str | None = None
    prompt_version: str | None = None
    n_samples: SampleCount = DEFAULT_SAMPLE_COUNT
    rules: Sequence[Rule] = ()
    signals: Mapping[str, UserSignal] = field(default_factory=dict)
    borrow_from: str | None = None

    def __post_init__(self) -> None:
        _check_sample_count(self.n_samples)
        _check_user_code(self.rules, self.signals)
        _check_class_name("doc_class", self.doc_class)
        _check_class_name("borrow_from", self.borrow_from)

    def updated(self, keywords: Mapping[str, Any]) -> "Options":
        """Return these options with a call's keywords in their place. Other keys and None are ignored."""
        changes = {name: keywords[name] for name in OPTION_NAMES if keywords.get(name) is not None}
        return replace(self, **changes) if changes else self


OPTION_NAMES = tuple(option.name for option in fields(Options))


class DefaultKeywords(TypedDict, total=False):
    """The options that `wrap` can set for every call, as a type checker sees them in `**keywords`."""

    n_samples: SampleCount | None
    rules: Sequence[Rule] | None
    signals: Mapping[str, UserSignal] | None
    borrow_from: str | None


class OptionKeywords(DefaultKeywords, total=False):
    """All of `Options`, as a type checker sees them in `**keywords`."""

    document_id: str | None
    doc_class: str | None
    prompt_version: str | None


def check_keywords(function_name: str, keywords: Mapping[str, Any], allowed: Collection[str]) -> None:
    """Refuse an unknown keyword as Python would, for a function that takes `**keywords`."""
    for name in keywords:
        if name not in allowed:
            raise TypeError(f"{function_name}() got an unexpected keyword argument {name!r}")


def _check_sample_count(n_samples: object) -> None:
    if n_samples == "auto":
        return
    if type(n_samples) is not int or n_samples < 1:
        raise InputError(f'n_samples must be a whole number from 1, or "auto", not {n_samples!r}')
    if n_samples > limits.MAX_SAMPLES:
        raise LimitError(f"n_samples is {n_samples}, and the limit is {limits.MAX_SAMPLES}")


def _check_user_code(rules: object, signals: object) -> None:
    if not isinstance(rules, Sequence) or not all(isinstance(rule, Rule) for rule in rules):
        raise InputError("rules must be a list of llmconf.Rule")
    if not isinstance(signals, Mapping) or not all(map(callable, signals.values())):
        raise InputError("signals must map each name to a function of (path, value, document)")


def _check_class_name(keyword: str, name: object) -> None:
    if name is not None and not (isinstance(name, str) and name.strip()):
        raise InputError(f"{keyword} must be the name of a class")


DEFAULT_OPTIONS = Options()
