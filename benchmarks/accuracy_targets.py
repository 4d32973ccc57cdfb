"""llmconf against the best peer of each set, and against its targets."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from benchmarks import markdown
from benchmarks.accuracy_grading import RESAMPLES, Figure, Graded, Set
from benchmarks.accuracy_runs import AUTO, FEW, FULL, NO_HISTORY
from benchmarks.peers.environment import INSTALLS

Results = dict[Set, dict[str, Graded]]
"""By set, then by system."""

RANKED = {"brier": "Brier", "aurc": "AURC", "review_at_5pct": "Review at 5%"}


def interval(figure: Figure, form: str = ".3f") -> str:
    low, high = np.percentile(figure[1:], [2.5, 97.5])
    return f"{figure[0]:{form}} ({low:{form}} to {high:{form}})"


def best_peer(results: Results, of: Set, metric: str) -> tuple[Figure, str] | None:
    """The lowest of the peers' figures, and whose it is. None if no peer was run."""
    peers = {name: graded for name, graded in results[of].items() if name in INSTALLS}
    if not peers:
        return None
    best = min(peers, key=lambda name: peers[name].point[metric])
    return peers[best].figures[metric], best


def _sides(results: Results, system: str, metric: str) -> tuple[Figure, Figure]:
    """Ours and the best peer's, a row for each set."""
    ours = [systems[system].figures[metric] for systems in results.values()]
    return np.array(ours), np.array([best_peer(results, of, metric)[0] for of in results])


def mean_ratio(results: Results, system: str, metric: str) -> Figure:
    """The geometric mean over the sets."""
    return np.exp(np.log(np.divide(*_sides(results, system, metric))).mean(axis=0))


def ratio_of_means(results: Results, system: str, metric: str) -> Figure:
    ours, theirs = _sides(results, system, metric)
    return ours.mean(axis=0) / theirs.mean(axis=0)


def mean(results: Results, system: str, metric: str) -> Figure:
    return np.mean([systems[system].figures[metric] for systems in results.values()], axis=0)


def recall_lead(systems: dict[str, Graded], system: str) -> Figure:
    """Over the better of the two majority votes."""
    votes = (graded for name, graded in systems.items() if name.startswith("vote"))
    best = max(votes, key=lambda graded: graded.point["recall"])
    return systems[system].figures["recall"] - best.figures["recall"]


Row = tuple[str, Callable[[Results, str, str], Figure], str, float, float]

_HEADLINE: list[Row] = [
    ("AURC, geometric mean of the ratios", mean_ratio, "aurc", 0.52, 0.45),
    ("Review at 5% error, ratio of the means", ratio_of_means, "review_at_5pct", 0.5, 0.45),
    ("Mean ECE", mean, "ece", 0.025, 0.015),
]
_ROWS: dict[str, list[Row]] = {
    FULL: _HEADLINE,
    AUTO: [
        ("`auto`: mean samples", mean, "samples", 2.0, 1.5),
        ("`auto`: AURC against the peers at five", mean_ratio, "aurc", 0.8, 0.7),
    ],
    FEW: [("Brier with 25 labelled documents, against the peers with all", mean_ratio, "brier", 1.1, 1.0)],
}


def _rows(results: Results, system: str, rows: Iterable[Row], recall: bool) -> Iterator[list[object]]:
    if any(system not in systems for systems in results.values()):
        return
    for name, combine, metric, required, aim in rows:
        if combine is not mean and not all(best_peer(results, of, metric) for of in results):
            yield [name, "no peer to compare with", required, aim, ""]
            continue
        figure = combine(results, system, metric)
        yield [
            name,
            interval(figure),
            required,
            aim,
            markdown.verdict(figure[0] <= required, figure[0] <= aim),
        ]
    if recall:
        lead = np.min([recall_lead(systems, system) for systems in results.values()], axis=0)
        met = markdown.verdict(lead[0] >= -0.01, lead[0] > 0)
        yield [
            "Recall less a majority vote's, on the worst set",
            interval(lead, "+.3f"),
            -0.01,
            "above 0",
            met,
        ]


def print_targets(results: Results) -> None:
    header = ["Figure", "Measured (95% interval)", "Required", "Aim", "Result"]
    if rows := [
        row for system, some in _ROWS.items() for row in _rows(results, system, some, system == FULL)
    ]:
        markdown.table(
            f"Targets, over {', '.join(of.name for of in results)}",
            header,
            rows,
            f"Intervals are percentiles of {RESAMPLES} resamples of the documents, the same for every system "
            "and for sets that share documents. The fits are not repeated. Resampling adds noise that ECE "
            "counts as error, so its interval lies too high.",
        )
    if rows := list(_rows(results, NO_HISTORY, _HEADLINE, True)):
        markdown.table("The same without `history`", header, rows)


def print_ratios(results: Results) -> None:
    def cells(of: Set, metric: str) -> list[str]:
        if (best := best_peer(results, of, metric)) is None:
            return ["", ""]
        # In a resample, a peer may need no review at all.
        ratio = results[of][FULL].figures[metric] / np.maximum(best[0], 1e-4)
        return [f"{best[0][0]:.4f} ({best[1]})", interval(ratio, ".2f")]

    markdown.table(
        "llmconf against the best peer",
        ["Set", *(part for name in RANKED.values() for part in (f"Best peer's {name}", "Ratio"))],
        ([of.name, *(cell for metric in RANKED for cell in cells(of, metric))] for of in results),
        "The best peer is chosen for each set and figure.",
    )
