"""Turn an answer into outcomes: its labels, each with a source and a weight."""

from collections import Counter
from dataclasses import replace
from typing import Any

from llmconf._labels.answers import labels_of
from llmconf._labels.corrections import Outcomes, corrected_rows
from llmconf._schema import Node
from llmconf._schema.alignment import cells
from llmconf._schema.nodes import entries
from llmconf.store._records import Answer, Labelled, Outcome, OutcomeSource


def outcomes_of(labelled: Labelled, answer: Answer) -> dict[str, Outcome]:
    """Return an outcome for each entry that an answer covers. Raise `InputError` if it does not fit."""
    record = labelled.record
    labels = labels_of(record, answer)
    resolve = record.schema.resolve
    lists_added_to = set(map(resolve, answer.added)) - set(map(resolve, answer.corrected))
    outcomes: dict[str, Outcome] = {}
    # Backwards, because a list's missing rows are found from the outcomes inside it.
    for path, node, value in reversed(list(entries(record.schema.root, record.result.raw))):
        if path not in labels or path not in record.result.fields:
            continue
        label = labels[path]
        source, weight = _source_and_weight(labelled, path, answer.source)
        outcome = Outcome(path, label.correct, None if node.item else label.truth, source, weight)
        if node.item and not label.correct and label.truth:
            if path in lists_added_to:
                missing = label.truth
            else:
                missing = _missing_rows(node.item, value, label.truth, path, outcomes)
            outcome = replace(outcome, missing=missing)
        outcomes[path] = outcome
    return dict(reversed(outcomes.items()))


def _source_and_weight(labelled: Labelled, path: str, source: str | None) -> tuple[OutcomeSource, float]:
    field = labelled.record.result.fields[path]
    earlier = labelled.outcomes.get(path)
    # A gold label stays gold when it is corrected. As feedback, the set would lose exactly its errors.
    if source == "gold" or (earlier and earlier.source == "gold"):
        return "gold", 1.0
    if source == "feedback" or field.decision == "accept" or field.review_probability <= 0:
        return "feedback", 0.0
    return "review", 1 / field.review_probability


def _missing_rows(item: Node, returned: Any, truth: list[Any], path: str, outcomes: Outcomes) -> list[Any]:
    """Return the rows of the right list that no returned row stands for."""
    unmatched = Counter(cells(item, row) for row in corrected_rows(item, returned, path, outcomes))
    missing = []
    for row in truth:
        keys = cells(item, row)
        if unmatched[keys]:
            unmatched[keys] -= 1
        else:
            missing.append(row)
    return missing
