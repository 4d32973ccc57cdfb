"""`llmconf.score`: confidence for samples that were drawn elsewhere."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar, Unpack, overload

from llmconf import limits
from llmconf._documents import Document
from llmconf._pipeline import PipelineKey
from llmconf._sample import Sample
from llmconf._scoring.fail_safe import samples_wanted, score_and_save
from llmconf._scoring.job import make_job, recorded_pipeline
from llmconf._scoring.options import DEFAULT_OPTIONS, OptionKeywords
from llmconf._scoring.scorer import SampleSet, SamplesWanted, Scorer
from llmconf.errors import InputError, LimitError
from llmconf.result import Extraction

if TYPE_CHECKING:
    from llmconf.store._database import Database, StoreLocation

T = TypeVar("T")
Recorded = Sequence[Sample | str | Mapping[str, Any]]


class ScoreKeywords(OptionKeywords, total=False):
    store: "StoreLocation | None"


@overload
def score(
    schema: type[T], document: str | Document | None, samples: Recorded, **options: Unpack[ScoreKeywords]
) -> Extraction[T]: ...
@overload
def score(
    schema: Mapping[str, Any],
    document: str | Document | None,
    samples: Recorded,
    **options: Unpack[ScoreKeywords],
) -> Extraction[Any]: ...
def score(
    schema: Any, document: str | Document | None, samples: Recorded, **options: Unpack[ScoreKeywords]
) -> Extraction[Any]:
    """Score recorded replies, with no model call.

    A sample is a reply's text, or an object with `content` and any of `logprobs`, `quotes` and
    `self_reports`. All are used unless `n_samples` says otherwise. With a `store`, its fit applies and the
    result is recorded.
    """
    if unknown := options.keys() - ScoreKeywords.__optional_keys__:
        raise TypeError(f"score() got an unexpected keyword argument {unknown.pop()!r}")
    if isinstance(samples, str | Mapping) or not isinstance(samples, Sequence):
        raise InputError("samples must be a list of replies")
    if len(samples) > limits.MAX_SAMPLES:
        raise LimitError(f"there are {len(samples)} samples, and the limit is {limits.MAX_SAMPLES}")
    job = make_job(schema, document, DEFAULT_OPTIONS.updated(options))
    pipeline = recorded_pipeline(job)
    recorded = [Sample.from_json(sample) for sample in samples]
    with _opened(options.get("store")) as database:
        scorer = Scorer(database)
        if options.get("n_samples") is not None:
            recorded = first_samples(partial(samples_wanted, scorer, job), pipeline, recorded)
        return score_and_save(scorer, job, SampleSet(pipeline, recorded))


@contextmanager
def _opened(store: "StoreLocation | None") -> "Iterator[Database | None]":
    """A store that is given by its path is closed again."""
    if store is None:
        yield None
        return
    # Without a store, nobody pays for loading SQLAlchemy.
    from llmconf.store._database import open_database

    database = open_database(store)
    try:
        yield database
    finally:
        if isinstance(store, str | os.PathLike):
            database.close()


def first_samples(wanted: SamplesWanted, pipeline: PipelineKey, recorded: Sequence[Sample]) -> list[Sample]:
    """The recorded samples that a live call would have drawn, in order."""
    count = 0
    while count < len(recorded) and (more := wanted(pipeline, recorded[:count])):
        count += more
    return list(recorded[:count])
