"""Give every candidate a probability, choose one for each path, and make sure that the data is valid."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from llmconf._scoring.cache import ActiveCalibrator
from llmconf._scoring.candidates import MatrixOf, ScoredCandidates, score_candidates
from llmconf._scoring.job import Job
from llmconf._signals.context import SignalContext
from llmconf._voting.parsing import ParsedSample
from llmconf._voting.tally import tally_votes


@dataclass(frozen=True, slots=True)
class Selection:
    """The chosen values as valid data."""

    scored: ScoredCandidates
    raw: Any
    data: Any
    """What the user's pydantic model makes of `raw`. For a JSON Schema, it is `raw` itself."""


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
