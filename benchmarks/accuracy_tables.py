"""The accuracy benchmark's tables, apart from those against the targets."""

from collections.abc import Iterator
from statistics import geometric_mean

import numpy as np

from benchmarks import markdown
from benchmarks.accuracy_grading import Graded
from benchmarks.accuracy_runs import AUTO, FEW, FIXED, FULL, NO_HISTORY, PRIOR, without
from benchmarks.accuracy_targets import RANKED, Results, interval, recall_lead
from benchmarks.peers.environment import INSTALLS
from llmconf._labels.comparison import compare_with_truth
from llmconf._schema import compile_schema

SHOWN = RANKED | {"ece": "ECE", "recall": "Recall", "document_brier": "Document Brier"}


def print_sets(results: Results, notes: list[str]) -> None:
    markdown.table(
        "Every system",
        ["Set", "System", *SHOWN.values()],
        (
            [of.name, name, *(f"{systems[name].point[metric]:.4f}" for metric in SHOWN)]
            for of, systems in results.items()
            for name in (*INSTALLS, FULL, NO_HISTORY, AUTO, *FIXED.values(), FEW, PRIOR)
            if name in systems
        ),
        "Five folds by line number, graded by the corpus's `grade.py`. llmconf's prior was fitted without "
        "the set's documents. The peers get only the samples that fit the schema: verifydoc with "
        "`LearnedCombiner`, k-llms with rows aligned and Platt, and the two logprob libraries with one "
        "sample and Platt. structured-logprobs gives a null no score, so its nulls get a fitted rate of "
        "their own. No peer scores a whole document, so each has the product of its fields.",
        *filter(None, [" ".join(dict.fromkeys(notes))]),
    )


def print_recall(results: Results) -> None:
    names = [FULL, *(name for name in next(iter(results.values())) if name.startswith("vote"))]
    markdown.table(
        "Recall against a majority vote",
        ["Set", *names, "Lead over the better vote"],
        (
            [
                of.name,
                *(f"{systems[name].point['recall']:.4f}" for name in names),
                interval(recall_lead(systems, FULL), "+.3f"),
            ]
            for of, systems in results.items()
        ),
    )


def print_counts(results: Results) -> None:
    counts = {name: str(count) for count, name in FIXED.items()} | {FULL: "5", AUTO: "`auto`"}
    names = [name for name in counts if name in next(iter(results.values()))]
    figures = np.array(
        [
            [[systems[name].point[m] for m in ("aurc", "ece")] for name in names]
            for systems in results.values()
        ]
    )
    rows = [
        [title, *(f"{aurc:.4f} / {ece:.3f}" for aurc, ece in row)]
        for title, row in zip(
            [*(of.name for of in results), "Mean"], [*figures, figures.mean(0)], strict=True
        )
    ]
    header = ["Set", *(counts[name] for name in names)]
    if AUTO in names:
        drawn = [systems[AUTO].figures["samples"][0] for systems in results.values()]
        header.append("Samples under `auto`")
        rows = [[*row, f"{count:.2f}"] for row, count in zip(rows, [*drawn, np.mean(drawn)], strict=True)]
    markdown.table("By sample count: AURC / ECE", header, rows, "Each count has a fit of its own.")


def _levels(graded: Graded) -> dict[str, list[tuple[float, bool]]]:
    schema = compile_schema(graded.of.schema)
    lists, documents = [], []
    for (got, line), leaves, wanted in zip(graded.pairs, graded.leaves, graded.wanted, strict=True):
        if got["data"]:
            documents.append((got["confidence"], leaves[:, 1].sum() == len(leaves) == wanted))
            for path, verdict in compare_with_truth(
                schema, got["data"], schema.to_raw(line["truth"])
            ).items():
                if schema.node_at(path).kind == "list":
                    lists.append((got["fields"][path]["confidence"], verdict.correct))
    return {"fields": np.concatenate(graded.leaves).tolist(), "lists": lists, "documents": documents}


def print_calibration(results: Results) -> None:
    def rows() -> Iterator[list[object]]:
        for of, systems in results.items():
            for level, pairs in _levels(graded := systems[FULL]).items():
                if pairs:
                    p, correct = np.array(pairs, float).T
                    found, right = graded.metrics(p, correct), correct.mean()
                    figures = p.mean(), right, found["ece"], graded.ece_by_chance(p), found["brier"]
                    yield [of.name, level, len(p), *(f"{x:.3f}" for x in (*figures, right * (1 - right)))]

    markdown.table(
        "Calibration of fields, lists and whole documents",
        [
            "Set",
            "Of",
            "Count",
            "Mean confidence",
            "Right",
            "ECE",
            "ECE by chance",
            "Brier",
            "Brier of a constant",
        ],
        rows(),
        "ECE by chance is what perfectly calibrated confidences would show on so few labels. A list is right "
        "when no row is missing, by llmconf's own labelling, since `grade.py` grades only leaves.",
    )


def print_signals(results: Results) -> None:
    base = without(())
    names = dict.fromkeys(n for systems in results.values() for n in systems if "without" in n and n != base)
    rows = []
    for name in names:
        ratios = {
            of: [systems[name].point[metric] / systems[base].point[metric] for metric in ("brier", "aurc")]
            for of, systems in results.items()
            if name in systems
        }
        overall = [geometric_mean(column) for column in zip(*ratios.values(), strict=True)]
        cells = [
            " / ".join(f"{r - 1:+.1%}" for r in pair)
            for pair in (*(ratios.get(of, ()) for of in results), overall)
        ]
        rows.append((overall[0], [name.partition("without ")[2].replace(" or ", " and "), *cells]))
    markdown.table(
        "What each signal adds: the rise in Brier / AURC after a refit with it hidden",
        ["Hidden", *(of.name for of in results), "Geometric mean"],
        (row for _, row in sorted(rows, reverse=True)),
        "A blank means that the set lacks the signal. Signals overlap, so the rises do not add up. With "
        "agreement hidden, the samples still supply the candidate values.",
    )
