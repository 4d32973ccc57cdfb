"""The accuracy benchmark's tables for the recorded outputs of hosted models."""

from collections.abc import Iterator

import numpy as np

from benchmarks import markdown
from benchmarks.accuracy_grading import Set
from benchmarks.accuracy_runs import FULL, PRIOR, PRIOR_ON_ONE
from benchmarks.accuracy_targets import Results, best_peer, interval, mean_ratio
from benchmarks.corpus import Json
from benchmarks.peers.shared import leaves, parsed

FIRST_SAMPLE = "the first sample"

APART = ("lossruns-frontier",)
"""With so few errors, a ratio on this set would swamp any mean."""


def first_sample(of: Set) -> dict[str, list[Json]]:
    """What the plain call returns. It has no confidence, so only its recall counts."""
    results = []
    for line in of.lines:
        data = next((data for _, data in parsed(line["samples"][:1])), None)
        fields = {path: {"confidence": 0.5} for path, _ in leaves(data or {})}
        results.append({"document_id": line["id"], "data": data, "fields": fields})
    return {FIRST_SAMPLE: results}


def _targets(results: Results, parts: list[str]) -> Iterator[list[object]]:
    averaged = {of: systems for of, systems in results.items() if of.name not in APART}
    if "main" in parts and averaged and all(best_peer(results, of, "aurc") for of in averaged):
        ratio = mean_ratio(averaged, FULL, "aurc")
        met = markdown.verdict(ratio[0] <= 0.5, ratio[0] <= 0.4)
        yield [f"AURC against the best peer, without {', '.join(APART)}", interval(ratio), 0.5, 0.4, met]
    if "main" in parts:
        leads = [
            each[FULL].figures["recall"] - each[FIRST_SAMPLE].figures["recall"] for each in results.values()
        ]
        lead = np.min(leads, axis=0)
        met = markdown.verdict(lead[0] >= -0.01, lead[0] > 0)
        yield [
            "Recall less the first sample's, on the worst set",
            interval(lead, "+.3f"),
            -0.01,
            "above 0",
            met,
        ]
    if "prior" in parts:
        points = [systems[PRIOR_ON_ONE].point for systems in results.values()]
        auroc, ece = (np.mean([point[metric] for point in points]) for metric in ("auroc", "ece"))
        met = markdown.verdict(auroc >= 0.7, auroc >= 0.78)
        yield ["Prior alone on one sample: mean AUROC", f"{auroc:.3f}", 0.7, 0.78, met]
        met = markdown.verdict(ece <= 0.09, ece <= 0.05)
        yield ["Prior alone on one sample: mean ECE", f"{ece:.3f}", 0.09, 0.05, met]


def print_hosted(results: Results, parts: list[str]) -> None:
    header = ["Figure", "Measured (95% interval)", "Required", "Aim", "Result"]
    markdown.table(f"Targets, over {', '.join(of.name for of in results)}", header, _targets(results, parts))
    metrics = {"recall": "Recall", "brier": "Brier", "aurc": "AURC", "auroc": "AUROC", "ece": "ECE"}
    markdown.table(
        "Hosted models",
        ["Set", "System", *metrics.values()],
        (
            [of.name, name, *(f"{graded.point[metric]:.4f}" for metric in metrics)]
            for of, systems in results.items()
            for name, graded in systems.items()
        ),
        f'Only the recall of "{FIRST_SAMPLE}" counts. "{PRIOR}" has all the samples.',
    )
