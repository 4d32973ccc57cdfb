"""Compare llmconf's confidences with the peers' on a labelled corpus, and print the results as Markdown.

    python -m benchmarks.accuracy CORPUS [--sets NAME ...] [--only PART ...] [--cache FOLDER]

The peers are installed from PyPI into a virtual environment under ~/.cache/llmconf.
"""

import argparse
import multiprocessing
import os
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks import accuracy_hosted, accuracy_peers, accuracy_tables, accuracy_targets
from benchmarks import accuracy_runs as runs
from benchmarks.accuracy_grading import FOLDS, Graded, Set
from benchmarks.accuracy_prior import unseen_prior
from benchmarks.corpus import hosted_names, set_names
from benchmarks.peers import environment

PARTS = {
    "peers": "run the peers; without it, there are no ratios",
    "main": "five samples and every label",
    "auto": 'n_samples="auto"',
    "counts": "one, two and three samples",
    "few": "25 labelled documents",
    "prior": "no labels",
    "history": "without history",
    "signals": "without each signal in turn",
}
HOSTED_PARTS = ("peers", "main", "prior")


def _work(of: Set, parts: list[str]) -> Iterator[Callable[[Set, int], runs.Predictions]]:
    """The longest first, so that the workers finish together."""
    if "signals" in parts:
        yield partial(runs.ablated, hidings=runs.hidings(of))
    elif "history" in parts:
        yield partial(runs.ablated, hidings=[("history",)])
    if "main" in parts:
        yield partial(runs.fitted, system=runs.FULL)
    if "auto" in parts:
        yield partial(runs.fitted, system=runs.AUTO, n_samples="auto")
    if "counts" in parts:
        yield from (partial(runs.fitted, system=name, n_samples=n) for n, name in runs.FIXED.items())
    if "few" in parts:
        yield partial(runs.fitted, system=runs.FEW, labels=25)
    if "prior" in parts:
        yield runs.unfitted


def _ours(of: Set, options: argparse.Namespace) -> runs.Predictions:
    found: runs.Predictions = defaultdict(list)
    parts = [part for part in options.only if part in HOSTED_PARTS or not of.is_hosted]
    if work := list(_work(of, parts)):
        # The workers start inside the first block, which is how they learn of the prior.
        with (
            unseen_prior(of.corpus, of.name, options.keep_priors),
            ProcessPoolExecutor(options.workers, multiprocessing.get_context("spawn")) as pool,
        ):
            for future in [pool.submit(run, of, fold) for run in work for fold in range(FOLDS)]:
                for system, predictions in future.result().items():
                    found[system] += predictions
    return found


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--sets", nargs="+", metavar="NAME")
    described = "\n".join(f"{name}: {what}" for name, what in PARTS.items())
    parser.add_argument(
        "--only", nargs="+", choices=PARTS, default=list(PARTS), metavar="PART", help=described
    )
    parser.add_argument("--cache", type=Path, help="a folder that keeps the peers' predictions")
    parser.add_argument(
        "--keep-priors", type=Path, help="a folder of priors to reuse; empty it when features change"
    )
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    environment.add_options(parser)
    options = parser.parse_args()
    known = set_names(options.corpus) + hosted_names(options.corpus)
    options.sets = options.sets or known
    if not known or not set(options.sets) <= set(known):
        parser.error(f"{options.corpus} has these sets: {', '.join(known) or 'none'}")
    return options


def _print(results: accuracy_targets.Results, parts: list[str], notes: list[str]) -> None:
    accuracy_targets.print_targets(results)
    accuracy_tables.print_sets(results, notes)
    if "main" in parts:
        accuracy_targets.print_ratios(results)
        accuracy_tables.print_recall(results)
        accuracy_tables.print_calibration(results)
    if "auto" in parts or "counts" in parts:
        accuracy_tables.print_counts(results)
    if "signals" in parts:
        accuracy_tables.print_signals(results)


def main() -> None:
    options, started = _options(), time.monotonic()
    sets = [Set(options.corpus, name) for name in options.sets]
    # The matrices are small, so each worker is fastest with one thread.
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
    results: accuracy_targets.Results = {}
    notes = ["The peers were not run."]
    with threadpool_limits(1), ThreadPoolExecutor(1) as aside:
        theirs = {}
        if "peers" in options.only:
            installed, notes = environment.prepare(options), []
            theirs = {
                of: aside.submit(accuracy_peers.predictions, installed, of, options.cache) for of in sets
            }
        for of in sets:
            found = _ours(of, options)
            found |= accuracy_hosted.first_sample(of) if of.is_hosted else accuracy_peers.votes(of)
            if theirs:
                peers, said = theirs[of].result()
                found, notes = found | peers, notes + said
            results[of] = {system: Graded(of, predictions) for system, predictions in found.items()}
            print(f"{of.name} done after {time.monotonic() - started:.0f} s", file=sys.stderr, flush=True)
    if first_sets := {of: systems for of, systems in results.items() if not of.is_hosted}:
        _print(first_sets, options.only, notes)
    if hosted := {of: systems for of, systems in results.items() if of.is_hosted}:
        accuracy_hosted.print_hosted(hosted, options.only)


if __name__ == "__main__":
    main()
