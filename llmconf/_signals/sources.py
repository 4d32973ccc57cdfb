"""Which models and prompts gave a value, and how often those were right before.

Repeats of one model share its mistakes, so these features count each model once. A source that gave no answer
has no part in them. They are not measured where every sample comes from one source.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from llmconf._signals.context import NAN
from llmconf._voting.sources import Source
from llmconf._voting.votes import SampleBits
from llmconf.calibration._arrays import Floats
from llmconf.calibration._model.source_records import Counts, SourceRecords

BETTER_MODEL = "model"
"""The grounds of an outvoted value that a model with a better record gave. Calibrators store this name."""

SEEN_MODELS = "models"
"""The key in a calibrator's `seen_flags` that names the models of its labelled documents."""

_RECORD_SCALE = 2
"""Brings differences between records, which are logits, to the range of the other features."""


class Agreement(NamedTuple):
    """The features that need no labels."""

    first_dissent: float = NAN
    """The share of the first source's samples that did not give the value."""
    model_dissent: float = NAN
    """The share of a model's samples that did not give it, averaged over the models."""
    models_agreeing: float = NAN
    """The logarithm of the number of models that gave it."""


class Records(NamedTuple):
    """The features that come from a calibrator's records."""

    record_gap: float = NAN
    """How far the best source that gave the value is behind the best that the calibrator knows."""
    record_lead: float = NAN
    """How far it is ahead, in disputes, of the best source that mostly did not give the value."""
    record_dissent: float = NAN
    """The share that did not give the value, with each source weighted by its odds in disputes."""


def measure_agreement(sources: Sequence[Source], voters: Sequence[SampleBits]) -> list[Agreement]:
    """Measure each candidate, given the samples that voted for it."""
    models = list(_by_model(sources))
    by_voters = {bits: _agreement(sources[0], models, bits) for bits in set(voters)}
    return [by_voters[bits] for bits in voters]


def _by_model(sources: Sequence[Source]) -> Iterator[Source]:
    for model in dict.fromkeys(source.model for source in sources):
        yield Source(model, "", sum(source.samples for source in sources if source.model == model))


def _agreement(first: Source, models: list[Source], voters: SampleBits) -> Agreement:
    if not voters:
        return Agreement()
    first_dissent = 1 - first.share(voters)
    if len(models) == 1:
        return Agreement(first_dissent)
    shares = [model.share(voters) for model in models]
    agreeing = sum(share > 0 for share in shares)
    return Agreement(first_dissent, 1 - sum(shares) / len(shares), math.log(agreeing))


def measure_records(
    records: SourceRecords, sources: Sequence[Source], voters: Sequence[SampleBits], fields: Sequence[str]
) -> list[Records]:
    """Measure each candidate, given the samples that voted for it and its field."""
    cases = list(zip(voters, fields, strict=True))
    by_case = {(bits, field): _records(records, sources, bits, field) for bits, field in set(cases)}
    return [by_case[case] for case in cases]


def _records(records: SourceRecords, sources: Sequence[Source], voters: SampleBits, field: str) -> Records:
    if not voters:
        return Records()
    shares = [source.share(voters) for source in sources]
    of_sources = [records.of((source.model, source.prompt), field) for source in sources]
    giving = [record for record, share in zip(of_sources, shares, strict=True) if share]
    others = [record.in_disputes for record, share in zip(of_sources, shares, strict=True) if share < 0.5]
    lead = max(record.in_disputes for record in giving) - max(others) if others else 0.0
    odds = [math.exp(record.in_disputes) for record in of_sources]
    support = sum(weight * share for weight, share in zip(odds, shares, strict=True)) / sum(odds)
    return Records(
        record_gap=(records.best(field) - max(record.overall for record in giving)) / _RECORD_SCALE,
        record_lead=lead / _RECORD_SCALE,
        record_dissent=1 - support,
    )


def is_from_better_model(
    records: SourceRecords, sources: Sequence[Source], voters: SampleBits, field: str
) -> bool:
    """Say whether the source with the best record gave a value, against sources of other models only."""
    if len(records.counts) < 2:
        return False
    record = {source: records.of((source.model, source.prompt), field).in_disputes for source in sources}
    best = max(sources, key=record.__getitem__)
    against = [source for source in sources if source.share(voters) <= 0.5]
    return bool(against) and all(
        other.model != best.model and record[other] < record[best] for other in against
    )


def from_unseen_models(
    seen: Sequence[str], sources: Sequence[Source], voters: Sequence[SampleBits]
) -> list[int]:
    """Return the positions of the candidates that only models with other names than `seen` gave."""
    unseen = sum(source.samples for source in sources if source.model and source.model not in seen)
    if not (seen and unseen):
        return []
    return [position for position, bits in enumerate(voters) if bits and not bits & ~unseen]


def count_labels(
    sources: Sequence[Source],
    voters: Sequence[SampleBits],
    fields: Sequence[str],
    correct: Floats,
    weight: Floats,
) -> Counts:
    """Count labelled candidates toward the record of each source that gave them."""
    names, field_numbers = np.unique(fields, return_inverse=True)
    everyone = sum(source.samples for source in sources)
    disputed = np.array([bits != everyone for bits in voters]) & (len(sources) > 1)
    counts: Counts = {}
    for source in sources:
        given = weight * [source.share(bits) for bits in voters]
        parts = (given * correct, given, given * correct * disputed, given * disputed)
        by_field = np.column_stack([np.bincount(field_numbers, part) for part in parts])
        counts[source.model, source.prompt] = dict(zip(names.tolist(), by_field, strict=True))
    return counts
