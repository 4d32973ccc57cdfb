"""Made-up samples for the real scorer and fit. The chance of being right follows the vote alone."""

import json
from typing import Any

import numpy as np

import llmconf

FIELDS = ("alpha", "beta", "gamma", "delta")
SCHEMA = {"title": "Form", "type": "object", "properties": {name: {"type": "string"} for name in FIELDS}}
RIGHT = {3: 0.6, 4: 0.85, 5: 0.98}
"""By the votes, out of five, for the value that wins."""


def scored(
    store: llmconf.Store,
    rng: np.random.Generator,
    *,
    shares: tuple[float, ...] = (0.15, 0.15, 0.7),
    right: dict[int, float] = RIGHT,
    schema: dict[str, Any] = SCHEMA,
    **options: Any,
) -> tuple[llmconf.Extraction, dict[str, str]]:
    """Score one new document. Gives its result and its truth."""
    samples, truth, lines = [{} for _ in range(5)], {}, []
    for name in schema["properties"]:
        winner, rival, neither = (f"zq{number}" for number in rng.integers(10**8, 10**9, 3))
        votes = rng.choice(list(right), p=shares)
        for sample, rank in zip(samples, rng.permutation(5), strict=True):
            sample[name] = winner if rank < votes else rival
        truth[name] = winner if rng.random() < right[votes] else neither
        lines.append(f"{winner} {rival}")
    replies = [json.dumps(sample) for sample in samples]
    return llmconf.score(schema, "\n".join(lines), replies, store=store, **options), truth


def label(store: llmconf.Store, rng: np.random.Generator, documents: int, **options: Any) -> None:
    """Add documents with gold labels."""
    for _ in range(documents):
        result, truth = scored(store, rng, **options)
        store.record_outcome(result.id, truth=truth, source="gold")
