"""Write answers to the store as outcomes."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from llmconf._labels.answers import outcomes_of, right_document, whole_truth
from llmconf.store._database import Database
from llmconf.store._records import Amendment, Answer, Changes, Labelled


def record_answers(database: Database, answers: Iterable[tuple[str, Answer]]) -> list[Changes]:
    """Record answers by extraction id, all or none. Returns, for each, what `restore_outcomes` takes."""
    work = [(extraction_id, partial(_amendment_for, answer)) for extraction_id, answer in answers]
    return database.amend_outcomes(work)


def record_answer(database: Database, extraction_id: str, answer: Answer) -> Changes:
    return record_answers(database, [(extraction_id, answer)])[0]


def restore_outcomes(database: Database, extraction_id: str, earlier: Changes) -> Changes:
    """Undo an answer. Returns what would undo that in turn."""
    return database.amend_outcomes([(extraction_id, partial(amendment, changes=earlier))])[0]


def amendment(labelled: Labelled, changes: Changes, truth: Any = None) -> Amendment:
    """The changes with the whole right document: `truth`, or else what the outcomes add up to."""
    if truth is None:
        outcomes = {path: outcome for path, outcome in (labelled.outcomes | changes).items() if outcome}
        truth = whole_truth(labelled.record, outcomes)
    return Amendment(changes, truth)


def _amendment_for(answer: Answer, labelled: Labelled) -> Amendment:
    truth = None if answer.truth is None else right_document(labelled.record, answer.truth)
    return amendment(labelled, outcomes_of(labelled, answer), truth)
