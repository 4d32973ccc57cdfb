"""What a person can do next, with the exact command that does it."""

import shlex
from dataclasses import dataclass

from llmconf._thresholds.policy import AUDIT_RATE, Policy

_HIDDEN_PASSWORD = ":***@"
_IN_MEMORY = ":memory:"


@dataclass(frozen=True)
class Step:
    """One thing to do.

    Attributes:
        text: A sentence that says what to do.
        command: The command that does it, ready for a POSIX shell. It is None where there is none.
    """

    text: str
    command: str | None = None

    def __str__(self) -> str:
        return f"{self.text} Run `{self.command}`." if self.command else self.text


@dataclass(frozen=True)
class Commands:
    """Writes the commands for one class of one store."""

    doc_class: str
    store: str = _IN_MEMORY
    """The name of the store, as `Database.name` gives it."""

    def line(self, command: str, *options: str) -> str:
        words = shlex.join(["llmconf", *command.split(), *options, "--doc-class", self.doc_class])
        if self.store == _IN_MEMORY:
            return words
        # A password is never printed, so a URL that has one is left to the variable that all commands read.
        store = '"$LLMCONF_STORE"' if _HIDDEN_PASSWORD in self.store else shlex.quote(self.store)
        return f"{words} --store {store}"

    def step(self, text: str, command: str, *options: str) -> Step:
        return Step(text, self.line(command, *options))

    def set_policy(self, text: str, policy: Policy) -> Step:
        """Spell the whole policy out, since `llmconf threshold` replaces all of it."""
        return self.step(text, "threshold", *_options_of(policy))


def _options_of(policy: Policy) -> list[str]:
    defaults = {"per": "field", "audit_rate": AUDIT_RATE, "seed": 0}
    options = []
    for name, value in policy.to_json().items():
        if name == "field_limits":
            for field, limit in value.items():
                options += ["--field-limit", f"{field}={limit}"]
        elif value != defaults.get(name) and value is not None:
            options += [f"--{name.replace('_', '-')}", str(value)]
    return options
