"""Each promise over many lifetimes of made-up documents, with a refit every night.

python -m benchmarks.stream_simulations [--lifetimes 500] [--only failures|long|drift]
"""

import argparse
from dataclasses import replace

import numpy as np

from benchmarks.markdown import table
from llmconf._thresholds.policy import Policy
from tests.synthetic.lifetimes import Day, Documents, Life, Team, broke_its_promise, counted_above_limit
from tests.synthetic.stream import World

ACCURACY, MAX_ERROR = Policy(min_accuracy=0.98), Policy(0.05)
_POPULATION = 8000

TEAM = Team(days=16, per_day=40)
LONGEST_TENTH = World(10, ease=9, uneven=True, wrecked_from=23)
FEW_VERY_LONG = World(4, ease=9, very_long=0.01, wrecked=0.5, wrecked_from=100)
MOSTLY_DOUBTFUL = World(10, ease=12, doubtful=0.7)
LONGEST_CONFIDENT = replace(MOSTLY_DOUBTFUL, uneven=True, wrecked_from=23)
CASES = [
    ("Correlated fields", ACCURACY, World(), TEAM),
    ("Correlated fields", MAX_ERROR, World(), TEAM),
    ("5.2% of documents wholly wrong, whatever their scores", ACCURACY, World(wrecked=0.052, ease=7), TEAM),
    ("The same: no cutoff is safe", MAX_ERROR, World(wrecked=0.052, ease=7), TEAM),
    ("Whole documents", Policy(min_accuracy=0.95, per="document"), World(4), TEAM),
    ("Uneven sizes, reviews three days late", ACCURACY, World(10, 0.7, uneven=True), replace(TEAM, lag=3)),
    (
        "300 gold documents first, overconfident scores",
        MAX_ERROR,
        World(overconfidence=1),
        replace(TEAM, gold=300),
    ),
    ("Half the audits that are wrong get no answer", ACCURACY, World(), replace(TEAM, skips_errors=0.5)),
    (
        "5.1% wholly wrong, and a fit every 10 documents",
        MAX_ERROR,
        World(4, wrecked=0.051, ease=9),
        Team(days=20, per_day=10),
    ),
    ("Errors just above the limit, one at a time", MAX_ERROR, World(4, 0, ease=9, unseen=0.051), TEAM),
    ("Uneven sizes, 5.1% wholly wrong", MAX_ERROR, World(10, wrecked=0.051, ease=9, uneven=True), TEAM),
    ("Uneven sizes, 5.2% wholly wrong", ACCURACY, World(10, wrecked=0.052, ease=7, uneven=True), TEAM),
    ("14% of the longest tenth wholly wrong", MAX_ERROR, replace(LONGEST_TENTH, wrecked=0.14), TEAM),
    ("25% of the longest tenth wholly wrong", ACCURACY, replace(LONGEST_TENTH, wrecked=0.25), TEAM),
    ("1% of documents 25 times as long, half of those wholly wrong", MAX_ERROR, FEW_VERY_LONG, TEAM),
    ("1% of documents 25 times as long, half of those wholly wrong", ACCURACY, FEW_VERY_LONG, TEAM),
    ("1.62% wholly wrong and confident", MAX_ERROR, replace(MOSTLY_DOUBTFUL, wrecked=0.0162), TEAM),
    ("3.5% wholly wrong and confident", ACCURACY, replace(MOSTLY_DOUBTFUL, wrecked=0.035), TEAM),
    ("The same, in 5% of the longest tenth", MAX_ERROR, replace(LONGEST_CONFIDENT, wrecked=0.05), TEAM),
    ("The same, in 20% of the longest tenth", ACCURACY, replace(LONGEST_CONFIDENT, wrecked=0.2), TEAM),
]


def _named(policy: Policy) -> str:
    keyword = "max_error" if policy.min_accuracy is None else "min_accuracy"
    return f"`{keyword}={getattr(policy, keyword)}`"


def _accepted(days: list[Day]) -> float:
    return sum(day.accepted for day in days) / sum(day.count for day in days)


def _population(world: World) -> Documents:
    return Documents(world, _POPULATION, np.random.default_rng(2**31))


def failures(lifetimes: int) -> None:
    rows = []
    for name, policy, world, team in CASES:
        population, results = _population(world), []
        for seed in range(lifetimes):
            days = Life(policy, world, team, seed).run()
            above = counted_above_limit(policy, days)
            results.append(
                (broke_its_promise(policy, days, population), above[-1], above.any(), _accepted(days))
            )
        rows.append([name, _named(policy), *(f"{share:.1%}" for share in np.mean(results, axis=0))])
        print(*rows[-1], sep=" | ", flush=True)
    table(
        f"{lifetimes} lifetimes",
        ["Case", "Policy", "Failed", "Count above the limit at the end", "On any day", "Accepted"],
        rows,
    )


def long_stream(lifetimes: int) -> None:
    """Compare the 500 documents after the first 5,000 with the share that known error rates would allow."""
    rows = []
    for name, world in [("Six correlated fields", World()), ("Easier documents", World(ease=4.5))]:
        best = _population(world).best_share(0.98)
        lives = [
            Life(ACCURACY, world, Team(days=55, per_day=100), seed).run()
            for seed in range(max(1, lifetimes // 50))
        ]
        accepted = np.array([_accepted(days[-5:]) for days in lives])
        right = min(1 - sum(day.wrong for day in days) / sum(day.count for day in days) for days in lives)
        ratio = f"{accepted.mean() / best:.2f} ({accepted.min() / best:.2f} to {accepted.max() / best:.2f})"
        rows.append([name, f"{accepted.mean():.1%}", f"{best:.1%}", ratio, f"{right:.2%}"])
    header = ["Documents", "Accepted", "With known error rates", "Ratio", "Delivered right, at worst"]
    table("After 5,000 documents", header, rows)


def drift(lifetimes: int) -> None:
    """After 1,000 documents the fits stop, and some fields go wrong with no change in their scores."""
    rows, calm_days, most_days = [], 5, 120
    for policy in (ACCURACY, MAX_ERROR, replace(MAX_ERROR, audit_rate=0.1)):
        for share in (0.5, 0.15):
            team = Team(
                calm_days + most_days, gold=875, last_fit=calm_days - 1, drift=(calm_days, 10**6, share)
            )
            results = []
            for seed in range(max(1, lifetimes // 20)):
                days = Life(policy, World(), team, seed).run(until_tightened=True)[calm_days:]
                results.append(
                    (sum(day.wrong for day in days), len(days) * team.per_day, days[0].threshold.audit_rate)
                )
            (wrong, documents, rate), most = np.median(results, axis=0), np.max(results, axis=0)
            cells = [
                f"{rate:.0%}",
                f"{share:.0%}",
                f"{wrong:.0f} ({most[0]:.0f})",
                f"{documents:.0f} ({most[1]:.0f})",
            ]
            rows.append([_named(policy), *cells])
    header = ["Policy", "Audit rate", "Fields that go wrong", "Wrong values accepted", "Documents"]
    table("Until routing tightens: the median, and the most", header, rows)


def main() -> None:
    tables = {"failures": failures, "long": long_stream, "drift": drift}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lifetimes", type=int, default=500)
    parser.add_argument("--only", choices=list(tables))
    options = parser.parse_args()
    for name, print_table in tables.items():
        if options.only in (None, name):
            print_table(options.lifetimes)


if __name__ == "__main__":
    main()
