"""Seeded simulations of the bound, the weighted fit and the monitor. All the data is synthetic.

python -m tests.synthetic.simulations [--runs 500] [--only bound|fit|monitor]
"""

import argparse
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np
from scipy.special import expit, logit

from llmconf import Extraction, Store
from llmconf._monitoring.monitor import check_calibrator
from llmconf._thresholds.cutoffs import cutoffs_of
from llmconf._thresholds.lifetime import next_threshold
from llmconf._thresholds.policy import Policy, Threshold
from llmconf.calibration._heldout import HeldOut
from llmconf.calibration.maps import fit_map
from tests.synthetic.samples import RIGHT, scored
from tests.synthetic.stream import World, inputs_of, reviewed, stream

FIVE_PERCENT = Policy(0.05)


@dataclass(frozen=True)
class Case:
    world: World
    documents: int
    policy: Policy = FIVE_PERCENT
    review: dict = field(default_factory=dict)
    """Options of `reviewed`. With none, every field is labelled."""


BOUND_CASES = {
    "independent fields": Case(World(correlation=0), 300),
    "correlated fields": Case(World(), 300),
    "20 fields, strongly correlated": Case(World(20, 0.9), 150),
    "one field a document": Case(World(1), 2000),
    "4% of documents wholly wrong": Case(World(20, wrecked=0.04, ease=5), 100),
    "5.2% wholly wrong: no cutoff is safe": Case(World(10, wrecked=0.052, ease=7), 400),
    "3% wholly wrong, few documents": Case(World(20, 0, wrecked=0.03, ease=5), 90),
    "uneven sizes": Case(World(10, 0.7, uneven=True), 300),
    "uneven sizes, no cutoff is safe": Case(World(10, wrecked=0.052, ease=7, uneven=True), 400),
    "1.62% wholly wrong and confident": Case(World(10, ease=12, doubtful=0.7, wrecked=0.0162), 120),
    "coarse scores": Case(World(ties=True), 300),
    "overconfident scores": Case(World(overconfidence=1.5), 300),
    "low scores and a 2% audit": Case(World(), 3000, review={"audit": 0.02}),
    "low scores and a 10% audit": Case(World(), 1000, review={"audit": 0.1}),
    "2% audit, no cutoff is safe": Case(World(wrecked=0.052, ease=6), 3000, review={"audit": 0.02}),
    "300 gold documents, then a 2% audit": Case(World(), 1300, review={"gold": 300}),
    "tighter limits for two fields": Case(World(), 1500, Policy(0.05, field_limits={"f0": 0.02, "f1": 0.03})),
    "whole documents at 15%": Case(World(4), 600, Policy(0.15, "document")),
}

STABLE_CASES = {
    "100 documents": Case(World(), 100),
    "500 documents": Case(World(), 500),
    "2,000 documents": Case(World(), 2000),
    "20 fields, strongly correlated": Case(World(20, 0.9, ease=4), 500),
    "uneven sizes": Case(World(10, 0.7, uneven=True), 500),
    "a 30% audit": Case(World(), 1000, Policy(0.05, audit_rate=0.3)),
    "whole documents": Case(World(4), 1000, Policy(0.2, "document", audit_rate=0.1)),
}


@cache
def _population(world: World) -> tuple[HeldOut, np.ndarray, np.ndarray]:
    """Enough fresh documents to stand for all, with their field names and an index into those."""
    population = world.draw(min(500_000, 1_500_000 // world.fields), np.random.default_rng(2**31))
    return population, *np.unique(population.field, return_inverse=True)


def _true_performance(world: World, threshold: Threshold) -> tuple[float, bool]:
    """The share accepted, and whether any limit is broken."""
    (population, names, index), policy = _population(world), threshold.policy
    population = population.as_routed(threshold.max_fields)
    if policy.per == "document":
        accepted = population.document_confidence >= max(threshold.cutoffs.values())
        return accepted.mean(), 1 - population.document_correct[accepted].mean() > policy.max_error
    accepted = population.confidence >= cutoffs_of(threshold, names)[index]
    limits = [(accepted, policy.max_error)]
    limits += [(accepted & (names == name)[index], limit) for name, limit in policy.field_limits.items()]
    return accepted.mean(), any(
        1 - population.correct[part].mean() > limit for part, limit in limits if part.any()
    )


def bound(case: Case, runs: int) -> np.ndarray:
    """The shares of runs in which the bound failed and a threshold qualified, and the mean share accepted."""
    results = np.zeros((runs, 3))
    for seed in range(runs):
        rng = np.random.default_rng(seed)
        labels = case.world.draw(case.documents, rng)
        if case.review:
            labels = reviewed(labels, rng, **case.review)
        threshold = next_threshold(case.policy, inputs_of(labels), None)
        if threshold.qualifies:
            accepted, failed = _true_performance(case.world, threshold)
            results[seed] = failed, True, accepted
    return results.mean(axis=0)


def platt_recovery(runs: int) -> np.ndarray:
    """The mean distance from the true curve of the Platt map, with weights and without.

    Review follows another score that also knows something of the errors. Were it to follow this score
    alone, a model of the right form would need no weights.
    """
    grid = np.linspace(0.5, 0.99, 50)
    curves = np.zeros((2, len(grid)))
    for seed in range(runs):
        rng = np.random.default_rng(seed)
        full = World(overconfidence=1).draw(4000, rng)
        routed_by = expit(logit(full.confidence) + 2 * full.correct + rng.normal(size=len(full.correct)) - 3)
        labels = reviewed(
            replace(full, confidence=routed_by, before=full.confidence), rng, cutoff=0.8, audit=0.05
        )
        for curve, weight in zip(curves, (labels.weight, None), strict=True):
            curve += fit_map("platt", labels.before, labels.correct, weight)(grid) / runs
    return np.abs(curves - expit(logit(grid) - 1)).mean(axis=1)


def class_model_recovery(documents: int, audit: float = 0.1) -> list[float]:
    """The same through `Store.fit`. Recording the reviews as gold is what takes their weights away."""
    rng = np.random.default_rng(0)
    with Store(":memory:") as scratch, Store(":memory:") as weighted, Store(":memory:") as unweighted:
        for _ in range(documents):
            result, truth = scored(scratch, rng)
            record = scratch.get(result.id)
            answers = _route_as_an_earlier_system(record.result, truth, audit, rng)
            for store, source in ((weighted, None), (unweighted, "gold")):
                store._database.save(record)
                if answers:
                    store.record_outcome(result.id, corrected=answers, source=source)
        return [_distance_after_fit(store, rng) for store in (weighted, unweighted)]


def _route_as_an_earlier_system(
    result: Extraction, truth: dict, audit: float, rng: np.random.Generator
) -> dict:
    """Review the weak votes, 70% of the other errors and an audit. Returns the reviewers' answers."""
    for name, entry in result.fields.items():
        if entry.signals.agreement > 0.7 and (entry.value == truth[name] or rng.random() < 0.3):
            entry.review_probability, entry.audit = audit, bool(rng.random() < audit)
            entry.decision = "review" if entry.audit else "accept"
    return {name: truth[name] for name, entry in result.fields.items() if entry.decision == "review"}


def _distance_after_fit(store: Store, rng: np.random.Generator) -> float:
    """The mean gap between the stated and the true chance of being right, over the numbers of votes."""
    store.fit()
    entries = [entry for _ in range(50) for entry in scored(store, rng)[0].fields.values()]
    votes = np.array([round(5 * entry.signals.agreement) for entry in entries])
    stated = np.array([entry.confidence for entry in entries])
    return np.mean([abs(stated[votes == count].mean() - right) for count, right in RIGHT.items()])


def alarms(case: Case, runs: int, live_world: World | None = None, answered: bool = True) -> float:
    """The share of windows with an alarm. The live documents come from `live_world`, if it is given."""
    raised = 0
    for seed in range(runs):
        rng = np.random.default_rng(seed)
        training = case.world.draw(400, rng)
        live = (live_world or case.world).draw(case.documents, rng)
        threshold = next_threshold(case.policy, inputs_of(training), None)
        table, stored = stream(training, live, threshold, answered)
        raised += bool(check_calibrator(table, stored, training).alarms)
    return raised / runs


def print_bound(runs: int) -> None:
    print(f"{f'The bound, {runs} runs':42}{'documents':>10}{'failed':>9}{'qualified':>11}{'accepted':>10}")
    for name, case in BOUND_CASES.items():
        failed, qualified, accepted = bound(case, runs)
        print(f"{name:42}{case.documents:10}{failed:9.1%}{qualified:11.1%}{accepted:10.1%}", flush=True)
        _population.cache_clear()


def print_fit(runs: int) -> None:
    print(f"\n{'Mean distance from the true curve':42}{'weighted':>10}{'unweighted':>12}")
    print("{:42}{:10.3f}{:12.3f}".format("Platt map", *platt_recovery(max(1, runs // 10))))
    print("{:42}{:10.3f}{:12.3f}".format("Class model", *class_model_recovery(max(200, 6 * runs))))


def print_monitor(runs: int) -> None:
    print(f"\n{f'The monitor, {runs} windows':62}{'alarms':>8}")
    for name, case in STABLE_CASES.items():
        print(f"{'stable, ' + name:62}{alarms(case, runs):8.1%}", flush=True)
    for name, documents, world, answered in [
        ("harder documents, 100, no labels", 100, World(ease=2), False),
        ("10% wholly wrong with unchanged signals, 2,000 documents", 2000, World(wrecked=0.1), True),
    ]:
        print(f"{name:62}{alarms(Case(World(), documents), runs, world, answered):8.1%}", flush=True)


def main() -> None:
    tables = {"bound": print_bound, "fit": print_fit, "monitor": print_monitor}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--only", choices=list(tables))
    options = parser.parse_args()
    for name, print_table in tables.items():
        if options.only in (None, name):
            print_table(options.runs)


if __name__ == "__main__":
    main()
