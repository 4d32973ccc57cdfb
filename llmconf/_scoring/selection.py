"""Give every candidate a probability, choose one for each path, and make sure that the data is valid."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from llmconf._scoring.cache import ActiveCalibrator
from llmconf._scoring.choice import winning_rows
from llmconf._scoring.job import Job
from llmconf._signals import rules
from llmconf._signals.context import SignalContext
from llmconf._signals.feature_table import FeatureTable, column_names
from llmconf._signals.features import measure
from llmconf._voting.parsing import ParsedSample
from llmconf._voting.tally import Tally, tally_votes
from llmconf._voting.votes import Candidate, FieldVotes
from llmconf.calibration._arrays import Floats

MatrixOf = Callable[[FeatureTable], Floats]
"""Returns all of a table's features, with those that come from the labels of the class."""


@dataclass(frozen=True, slots=True)
class ScoredCandidates:
    """Every candidate of one document. The matrix and the probabilities have a row for each."""

    context: SignalContext
    table: FeatureTable
    columns: tuple[str, ...]
    matrix: Floats
    probabilities: Floats
    chosen: dict[FieldVotes, Candidate]

    def assemble(self) -> Any:
        """Build the JSON data from the chosen candidates."""
        return self.context.tally.assemble(self.chosen.__getitem__)


@dataclass(frozen=True, slots=True)
class Selection:
    """The chosen values as valid data."""

    scored: ScoredCandidates
    raw: Any
    data: Any
    """What the user's pydantic model makes of `raw`. For a JSON Schema, it is `raw` itself."""


def score_candidates(
    job: Job, active: ActiveCalibrator, matrix_of: MatrixOf, tally: Tally, samples_drawn: int
) -> ScoredCandidates:
    """Measure the candidates, apply the calibrator, and choose one for each path."""
    measured = measure(job.schema, job.document_index, tally, samples_drawn, job.user_code)
    context = measured.context
    table = FeatureTable.of(measured, with_words=bool(active.context_words.words))
    columns, matrix = column_names(job.user_code.signal_names), matrix_of(table)
    probabilities = table.probabilities(active.calibrator, columns, matrix)
    winners = winning_rows(table, probabilities.tolist(), by_votes=active.is_prior)
    chosen = {field: context.candidates[row] for field, row in zip(tally.fields, winners, strict=True)}
    if job.options.rules and any(chosen[field] is not field.candidates[0] for field in tally.fields):
        # The rules ran on the plain vote, but they must describe the data that is returned.
        job.user_code.run_rules(job.schema, tally, chosen.__getitem__)
        matrix[:, [columns.index(name) for name in rules.Features._fields]] = rules.measure(context)
        probabilities = table.probabilities(active.calibrator, columns, matrix)
    return ScoredCandidates(context, table, columns, matrix, probabilities, chosen)


def select_values(
    job: Job,
    active: ActiveCalibrator,
    matrix_of: MatrixOf,
    samples: Sequence[ParsedSample],
    samples_drawn: int,
) -> Selection:
    """Return the chosen values if they are valid together, and otherwise those of the most central sample."""
    tally = tally_votes(job.schema.root, samples, job.user_code.same)
    scored = score_candidates(job, active, matrix_of, tally, samples_drawn)
    if selection := _valid_selection(job, scored):
        return selection
    fallback_sample = _most_central_sample(scored.context)
    tally = tally_votes(job.schema.root, samples, job.user_code.same, fallback_sample)
    scored = score_candidates(job, active, matrix_of, tally, samples_drawn)
    if selection := _valid_selection(job, scored):
        return selection
    raw = samples[fallback_sample].raw
    return Selection(scored, raw, job.schema.build(raw))


def _valid_selection(job: Job, scored: ScoredCandidates) -> Selection | None:
    raw = scored.assemble()
    if job.schema.model is None:
        equals_a_sample = any(raw == sample.raw for sample in scored.context.tally.samples)
        valid = equals_a_sample or job.schema.root.problem(raw) is None
        return Selection(scored, raw, raw) if valid else None
    try:
        return Selection(scored, raw, job.schema.build(raw))
    except Exception:
        # A validator may raise anything.
        return None


def _most_central_sample(context: SignalContext) -> int:
    """Find the sample whose values have the most votes in all."""
    totals = [0] * len(context.tally.samples)
    for candidate in context.candidates:
        for vote in candidate.votes:
            totals[vote.sample] += len(candidate.votes)
    return totals.index(max(totals))
