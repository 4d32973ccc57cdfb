"""Thresholds and the monitor on a corpus of real documents with recorded samples.

python -m benchmarks.routing_corpus CORPUS [--folds 5] [--max-error 0.05] [--only routing|drift]

Each fold, by line number, is routed by a fit and a threshold that saw only the others, starting from
a prior that saw none of the set's documents.
"""

import argparse
import gzip
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import llmconf
from benchmarks.accuracy_prior import unseen_prior
from benchmarks.corpus import set_names
from llmconf._labels.comparison import compare_with_truth
from llmconf._monitoring.monitor import monitor
from llmconf._schema import Schema, compile_schema

Line = dict[str, Any]


def read(folder: Path, part: str) -> list[Line]:
    with gzip.open(folder / f"{part}.jsonl.gz", "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def schema_of(folder: Path) -> Schema:
    return compile_schema(json.loads((folder / "schema.json").read_text(encoding="utf-8")))


def scored(
    store: llmconf.Store, schema: Schema, lines: list[Line]
) -> Iterator[tuple[Line, llmconf.Extraction]]:
    """Each line that has a usable sample, with its result."""
    for line in lines:
        document = llmconf.Document(line["text"], line.get("words") or ())
        options = {"store": store, "document_id": line["id"], "doc_class": "Corpus"}
        try:
            yield line, llmconf.score(schema, document, line["samples"], **options)
        except llmconf.NoUsableSample:
            continue


def fitted(path: Path, schema: Schema, lines: list[Line], max_error: float) -> llmconf.Store:
    store = llmconf.Store(path)
    for line, result in scored(store, schema, lines):
        store.record_outcome(result.id, truth=line["truth"], source="gold")
    store.fit()
    store.set_threshold("Corpus", max_error=max_error)
    return store


def routing(folder: Path, scratch: Path, folds: int, max_error: float) -> np.ndarray:
    """The held-out leaves, those accepted, those of them wrong, and the folds that had a threshold."""
    schema, lines, counts = schema_of(folder), read(folder, "labelled"), np.zeros(4, int)
    for fold in range(folds):
        training = [line for number, line in enumerate(lines) if number % folds != fold]
        with fitted(scratch / f"{folder.name}-{fold}.db", schema, training, max_error) as store:
            counts[3] += bool(store._database.active_calibrators("Corpus")[0].threshold.cutoffs)
            for line, result in scored(store, schema, lines[fold::folds]):
                for path, verdict in compare_with_truth(
                    schema, result.raw, schema.to_raw(line["truth"])
                ).items():
                    if schema.node_at(path).kind != "list":
                        accepted = result.fields[path].decision == "accept"
                        counts[:3] += 1, accepted, accepted and not verdict.correct
    return counts


def watch(store: llmconf.Store, schema: Schema, lines: list[Line]) -> list[tuple[int, list[str]]]:
    """Feed unlabelled documents, and run the monitor after every ten. Gives each count with its alarms."""
    checks = (count for count, _ in enumerate(scored(store, schema, lines), 1) if count % 10 == 0)
    return [
        (count, kinds)
        for count in checks
        if (kinds := [alarm.check for alarm in monitor(store._database).alarms])
    ]


def calm(folder: Path, scratch: Path, max_error: float) -> None:
    """Fit on all the labels and route the unlabelled file."""
    schema, lines = schema_of(folder), read(folder, "unlabelled")
    with fitted(scratch / f"{folder.name}.db", schema, read(folder, "labelled"), max_error) as store:
        raised = watch(store, schema, lines)
        table = store._database.field_table("Corpus")
    leaves = [name for name, node in schema.fields.items() if node.kind != "list"]
    accepted = (table.accepted & ~table.audit)[(table.calibrator >= 0) & np.isin(table.field, leaves)]
    alarms = f"{len(raised)} alarms in {len(lines) // 10} checks"
    routed = f"accepts {accepted.sum()} of {len(accepted)} new fields ({accepted.mean():.1%})"
    print(f"{folder.name}, fitted on all labels: {routed}; {alarms}", flush=True)


def drift(corpus: Path, scratch: Path, max_error: float) -> None:
    retyped, small = corpus / "receipts-retyped", read(corpus / "receipts-small", "unlabelled")[:100]
    schema = schema_of(retyped)
    stores = {
        "straight after the fit": fitted(scratch / "drift.db", schema, read(retyped, "labelled"), max_error),
        "after its own new documents": llmconf.Store(scratch / "receipts-retyped.db"),
    }
    for when, store in stores.items():
        with store:
            # The two sets hold the same receipts, so these get ids of their own.
            raised = watch(store, schema, [line | {"id": f"small-{line['id']}"} for line in small])
            found = "first alarm after {} documents: {}".format(*raised[0]) if raised else "no alarm"
            print(f"receipts-retyped fed receipts-small, {when}: {found}", flush=True)


def show(name: str, fields: int, accepted: int, wrong: int, folds: int) -> None:
    print(
        f"{name:20}{fields:8}{accepted / fields:10.1%}{wrong / max(accepted, 1):8.1%}{folds:24}", flush=True
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--sets", nargs="+")
    parser.add_argument("--folds", type=int, default=5)
    parser.add_argument("--max-error", type=float, default=0.05)
    parser.add_argument("--only", choices=["routing", "drift"])
    parser.add_argument("--keep", type=Path, help="a new folder to leave the stores in")
    parser.add_argument("--keep-priors", type=Path, help="a folder of priors to reuse")
    options = parser.parse_args()
    corpus, names = options.corpus, options.sets or set_names(options.corpus)
    with tempfile.TemporaryDirectory() as temporary:
        scratch = options.keep or Path(temporary)
        scratch.mkdir(exist_ok=not options.keep)
        if options.only != "drift":
            print(f"{'':20}{'fields':>8}{'accepted':>10}{'wrong':>8}{'folds with a threshold':>24}")
            counts = []
            for name in names:
                with unseen_prior(corpus, name, options.keep_priors):
                    counts.append(routing(corpus / name, scratch, options.folds, options.max_error))
                show(name, *counts[-1])
            show("all", *sum(counts))
        for name in names if options.only != "routing" else ():
            with unseen_prior(corpus, name, options.keep_priors):
                calm(corpus / name, scratch, options.max_error)
                if name == "receipts-retyped":
                    drift(corpus, scratch, options.max_error)


if __name__ == "__main__":
    main()
