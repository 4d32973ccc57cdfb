"""Two pipelines on the same labelled documents."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from llmconf._pipeline import PipelineKey
from llmconf._schema.paths import field_of
from llmconf.calibration import metrics
from llmconf.calibration._heldout import HeldOut
from llmconf.store._database import Database
from llmconf.store._records import Labelled, PriorExtraction


@dataclass
class Side:
    pipeline: PipelineKey
    accuracy: float | None = None
    """The weighted share of labelled fields that are right."""
    by_field: dict[str, float] = field(default_factory=dict)
    brier: float | None = None
    ece: float | None = None
    auroc: float | None = None
    """These three are held out, on the documents that both fits were checked on."""


@dataclass(frozen=True)
class Comparison:
    documents: int
    changed: list[str]
    """The parts of the pipeline that differ."""
    old: Side
    new: Side
    fixed: int
    broken: int
    """Fields outside lists that went from wrong to right, and from right to wrong."""


def compare(
    database: Database, doc_class: str, version: str, histories: Iterable[list[PriorExtraction]]
) -> Comparison | None:
    """Against the other pipeline that most of the documents went through last."""
    pairs: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for history in histories:
        new = next((each for each in history if each.labelled and each.pipeline == version), None)
        old = next((each for each in history if each.labelled and each.pipeline != version), None)
        if new and old:
            pairs[old.pipeline].append((old.id, new.id))
    if not pairs:
        return None
    baseline = max(pairs, key=lambda name: len(pairs[name]))
    pipelines = {pipeline.version: pipeline for pipeline in database.pipelines(doc_class)}
    sides = Side(pipelines[baseline]), Side(pipelines[version])
    tallies: list[dict[str, list[float]]] = [defaultdict(lambda: [0.0, 0.0]) for _ in sides]
    moves: Counter[tuple[bool, bool]] = Counter()
    for pair in pairs[baseline]:
        was, now = (_verdicts(database.get_labelled(name, contents=False)) for name in pair)
        shared = {*map(field_of, was)} & {*map(field_of, now)}
        for tally, verdicts in zip(tallies, (was, now), strict=True):
            for path, (correct, weight) in verdicts.items():
                if (name := field_of(path)) in shared:
                    tally[name][0] += weight * correct
                    tally[name][1] += weight
        moves.update((was[path][0], now[path][0]) for path in was.keys() & now.keys() if "[" not in path)
    for side, tally in zip(sides, tallies, strict=True):
        side.by_field = {name: right / weight for name, (right, weight) in tally.items()}
        side.accuracy = (
            sum(t[0] for t in tally.values()) / sum(t[1] for t in tally.values()) if tally else None
        )
    _add_held_out(database, doc_class, sides)
    changed = sides[1].pipeline.changes_from(sides[0].pipeline)
    return Comparison(len(pairs[baseline]), changed, *sides, moves[False, True], moves[True, False])


def _verdicts(known: Labelled) -> dict[str, tuple[bool, float]]:
    return {path: (each.correct, each.weight) for path, each in known.outcomes.items() if each.weight}


def _add_held_out(database: Database, doc_class: str, sides: tuple[Side, Side]) -> None:
    """The scores at write time will not do: a borrowed calibrator was trained on these very documents."""
    active = {stored.pipeline: stored for stored in database.active_calibrators(doc_class)}
    found = [
        database.load_heldout(active[side.pipeline].version) for side in sides if side.pipeline in active
    ]
    checks: list[HeldOut] = [each for each in found if each]
    if len(checks) < 2:
        return
    common = np.intersect1d(checks[0].document_key[:, 0], checks[1].document_key[:, 0])
    for side, check in zip(sides, checks, strict=True) if len(common) else ():
        same = check.of_documents(np.isin(check.document_key[:, 0], common))
        for measure in (metrics.brier, metrics.ece, metrics.auroc):
            figure = measure(same.confidence, same.correct, same.weight)
            setattr(side, measure.__name__, None if math.isnan(figure) else figure)
