"""The whole loop on the bundled recordings: score, record outcomes, fit, set a threshold, route."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from llmconf._documents.sources import InputDocument, InputProblem, read_documents
from llmconf._labels.comparison import compare_with_truth
from llmconf._labels.recording import record_answer
from llmconf._resources import ROOT
from llmconf._schema import Schema, compile_schema
from llmconf._scoring.job import make_job, recorded_pipeline
from llmconf._scoring.options import Options
from llmconf._scoring.scorer import SampleSet, Scorer
from llmconf._thresholds.policy import Threshold
from llmconf.errors import InputError
from llmconf.result import Extraction
from llmconf.store import Answer
from llmconf.store._database import Database
from llmconf.training._policies import set_threshold

if TYPE_CHECKING:
    from llmconf.training._fit import FitReport

RECORDINGS = ROOT / "fixtures" / "demo"
LABELLED_SHARE = 0.8
MIN_ACCURACY = 0.95


@dataclass(frozen=True)
class DemoDocument:
    """A document that came after the fit. Its right answers are kept out of the store."""

    result: Extraction[Any]
    wrong: dict[str, Any]
    """The right value of each wrong field."""


@dataclass(frozen=True)
class DemoClass:
    """What the demo did with the documents of one class."""

    fit: "FitReport"
    threshold: Threshold
    new_documents: list[DemoDocument]

    def counts(self) -> dict[str, int]:
        decided = [
            (field.decision == "accept", path in document.wrong)
            for document in self.new_documents
            for path, field in document.result.fields.items()
        ]
        return {
            "documents": len(self.new_documents),
            "fields": len(decided),
            "wrong": sum(wrong for _, wrong in decided),
            "accepted": sum(accepted for accepted, _ in decided),
            "accepted_wrong": decided.count((True, True)),
        }


def unused_paths(store: Path) -> tuple[Path, Path]:
    """Names for a store and its report that no file has, so that the demo replaces nothing."""
    stem, number = store.stem, 1
    while True:
        report = store.with_name(f"{store.stem}-report.html")
        if not any(path.exists() or path.is_symlink() for path in (store, report, Path(f"{store}-wal"))):
            return store, report
        number += 1
        store = store.with_stem(f"{stem}-{number}")


def recordings() -> Iterator[tuple[Schema, list[InputDocument]]]:
    for file in sorted(RECORDINGS.glob("*.schema.json")):
        documents = []
        for document in read_documents(file.with_name(file.name.replace(".schema.json", ".jsonl.gz"))):
            if isinstance(document, InputProblem):
                raise InputError(f"the demo's recordings are damaged: {document}")
            documents.append(document)
        yield compile_schema(json.loads(file.read_text(encoding="utf-8"))), documents


def run_class(database: Database, schema: Schema, documents: list[InputDocument]) -> DemoClass:
    # scikit-learn is slow to load, and the demo should say what it is first.
    from llmconf.training._fit import fit

    scorer = Scorer(database)

    def score(document: InputDocument) -> Extraction[Any]:
        job = make_job(schema, document.document, Options(document_id=document.id))
        record = scorer.score(job, SampleSet(recorded_pipeline(job), document.samples or ()))
        database.save(record)
        return record.result

    labelled_count = round(len(documents) * LABELLED_SHARE)
    for document in documents[:labelled_count]:
        record_answer(database, score(document).id, Answer(truth=document.truth, source="gold"))
    (report,) = fit(database, schema.name)
    threshold = set_threshold(database, schema.name, min_accuracy=MIN_ACCURACY)
    new_documents = []
    for document in documents[labelled_count:]:
        result = score(document)
        labels = compare_with_truth(schema, result.raw, document.truth)
        new_documents.append(
            DemoDocument(result, {path: label.truth for path, label in labels.items() if not label.correct})
        )
    return DemoClass(report, threshold, new_documents)


def example(classes: list[DemoClass]) -> DemoDocument:
    """The first document that shows both decisions, and a value on which the samples disagree."""

    def interest(document: DemoDocument) -> tuple[int, bool]:
        fields = document.result.fields.values()
        return len({field.decision for field in fields}), any(field.alternatives for field in fields)

    return max((document for demo_class in classes for document in demo_class.new_documents), key=interest)
