"""The user's own code: rules, signals and equality functions.

Its answers are kept with the extraction, so that a fit in another process needs none of that code.
"""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from llmconf._documents import Document
from llmconf._schema import Node, Rule, Schema
from llmconf._schema.custom_equality import custom_equality
from llmconf._voting.tally import Candidate, FieldVotes, Tally

UserSignal = Callable[[str, Any, Document | None], float | None]
"""Takes a field's path, a value for it and the document. Gives a score in 0..1, or None."""

_TRIALS = 50
"""How many outvoted values of a document are tried against the rules. Each costs a pass over the data."""


def rule_fields(schema: Schema, rule: Rule) -> set[str]:
    """The fields that a rule touches. Naming a list or an object touches all that is in it."""
    nodes = (schema.node_at(path.replace("[]", "[0]").replace("[*]", "[0]")) for path in rule.fields)
    return {inner.field for node in nodes for inner in node.walk()}


def _name(candidate: Candidate) -> str:
    return json.dumps([candidate.slot.path, candidate.value])


class UserCode:
    def __init__(
        self,
        rules: Sequence[Rule] = (),
        signals: Mapping[str, UserSignal] | None = None,
        answers: Mapping[str, Any] | None = None,
    ) -> None:
        """Give the code to run, or the `answers` of an earlier run."""
        self.rules, self.signals = rules, signals or {}
        self.answers: dict[str, Any] = dict(answers or {})
        self.warnings: dict[str, None] = {}

    @property
    def signal_names(self) -> tuple[str, ...]:
        return tuple(sorted(self.signals or self.answers.get("signals", ())))

    def same(self, node: Node, a: Any, b: Any) -> bool:
        pair = json.dumps([node.field, *sorted(map(json.dumps, (a, b)))])
        known = self.answers.setdefault("same", {})
        if pair not in known and (function := custom_equality(node)):
            known[pair] = function(a, b)
        return bool(known.get(pair))

    def rules_of(self, candidate: Candidate) -> Sequence[tuple[str, bool]]:
        return self.answers["rules"].get(_name(candidate), ()) if "rules" in self.answers else ()

    def signals_of(self, candidate: Candidate) -> list[float | None]:
        return [self.answers["signals"][name].get(_name(candidate)) for name in self.signal_names]

    def run(self, schema: Schema, vote: Tally, document: Document | None) -> None:
        if self.rules:
            self.check(schema, vote, lambda slot: slot.candidates[0])
        for name, signal in self.signals.items():
            scores = self.answers.setdefault("signals", {}).setdefault(name, {})
            for candidate in (c for slot in vote.slots if not slot.node.item for c in slot.candidates):
                if _name(candidate) not in scores:
                    scores[_name(candidate)] = self._score(name, signal, candidate, document)

    def _score(self, name: str, signal: UserSignal, candidate: Candidate, document: Document | None) -> Any:
        try:
            score = signal(candidate.slot.path, candidate.value, document)
            if score is None or math.isnan(score):
                return None
            if 0 <= score <= 1:
                return float(score)
            self.warnings[f"the signal {name!r} gave a score outside 0..1, which was dropped"] = None
        except Exception as error:
            self.warnings[f"the signal {name!r} raised {type(error).__name__}, and was left out there"] = None
        return None

    def check(self, schema: Schema, vote: Tally, pick: Callable[[FieldVotes], Candidate]) -> None:
        """Run the rules on the picked values, and again with each rival in the place of one."""
        results = self.answers["rules"] = {}
        for rule in self.rules:
            touched, trials = rule_fields(schema, rule), _TRIALS
            usual = self._passes(rule, vote, pick, None)
            for candidate in (
                c for slot in vote.slots if slot.node.field in touched for c in slot.candidates
            ):
                passed = usual
                if candidate is not pick(candidate.slot):
                    trials -= 1
                    passed = self._passes(rule, vote, pick, candidate) if trials >= 0 else None
                if passed is not None:
                    results.setdefault(_name(candidate), []).append((rule.name, passed))

    def _passes(
        self, rule: Rule, vote: Tally, pick: Callable[[FieldVotes], Candidate], rival: Candidate | None
    ) -> bool | None:
        try:
            passed = rule.check(
                vote.assemble(lambda slot: rival if rival and slot is rival.slot else pick(slot))
            )
        except Exception as error:
            # Data that breaks a check, such as a null in a sum, has not passed it.
            if rival is None:
                self.warnings[f"the check {rule.name!r} raised {type(error).__name__}, so it failed"] = None
            return False
        return None if passed is None else bool(passed)
