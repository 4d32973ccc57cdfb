"""Score labelled documents as a calibrator would in use."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from llmconf._scoring.choice import winning_rows
from llmconf._signals.feature_table import probabilities_of_many
from llmconf.calibration._arrays import Floats, Ints, Mask
from llmconf.calibration._model.calibrator import Calibrator
from llmconf.training._entry_sample import EntrySample
from llmconf.training._examples import SampleSubset


class ScoredDocument(NamedTuple):
    """One document's labelled paths, at the values that a calibrator would return."""

    confidence: Floats
    correct: Floats
    weight: Floats
    kinds: list[str]
    fields: list[str]
    matrix: Floats
    document_confidence: float
    outvoted: Mask
    grounds: list[str]
    """The independent evidence for each outvoted value. It is empty where there is none."""
    document_grounds: frozenset[str]
    """The same for all of the document's outvoted values, with or without a label."""
    document_length: int
    """The number of its paths, with or without a label."""

    def sampled(self, sample: EntrySample) -> "ScoredDocument":
        """Keep a sample of the paths, weighted to stand for all."""
        kept = self.of_rows(sample.rows)
        return kept._replace(weight=kept.weight * sample.stands_for)

    def of_rows(self, rows: Ints) -> "ScoredDocument":
        """Keep some of the paths. The document's confidence remains that of all of them."""
        return ScoredDocument(
            confidence=self.confidence[rows],
            correct=self.correct[rows],
            weight=self.weight[rows],
            kinds=[self.kinds[row] for row in rows],
            fields=[self.fields[row] for row in rows],
            matrix=self.matrix[rows],
            document_confidence=self.document_confidence,
            outvoted=self.outvoted[rows],
            grounds=[self.grounds[row] for row in rows],
            document_grounds=self.document_grounds,
            document_length=self.document_length,
        )


def score_subsets(
    calibrator: Calibrator,
    columns: tuple[str, ...],
    subsets: Sequence[SampleSubset],
    matrices: Sequence[Floats],
    *,
    by_votes: bool = False,
) -> list[ScoredDocument]:
    """Choose and score the values as a call would. Set `by_votes` for a calibrator that acts as the prior."""
    probabilities = probabilities_of_many([subset.table for subset in subsets], calibrator, columns, matrices)
    return [
        _choose_values(calibrator, *of_subset, by_votes=by_votes)
        for of_subset in zip(subsets, matrices, probabilities, strict=True)
    ]


def _choose_values(
    calibrator: Calibrator, subset: SampleSubset, matrix: Floats, probabilities: Floats, *, by_votes: bool
) -> ScoredDocument:
    table = subset.table
    winners = np.array(winning_rows(table, probabilities.tolist(), by_votes=by_votes))
    labelled = winners[subset.weight[winners] > 0]
    outvoted, rows = np.array(table.outvoted), labelled.tolist()
    return ScoredDocument(
        confidence=probabilities[labelled],
        correct=subset.correct[labelled],
        weight=subset.weight[labelled],
        kinds=[table.kinds[row] for row in rows],
        fields=[table.fields[row] for row in rows],
        matrix=matrix[labelled],
        document_confidence=calibrator.document_confidence(probabilities[winners]),
        outvoted=outvoted[labelled],
        grounds=[table.grounds_of(row, calibrator) for row in rows],
        document_grounds=frozenset(
            table.grounds_of(row, calibrator) for row in winners[outvoted[winners]].tolist()
        ),
        document_length=len(winners),
    )
