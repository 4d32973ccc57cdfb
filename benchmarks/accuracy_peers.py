"""The peers' cross-validated predictions, and a majority vote."""

import hashlib
import json
import math
from collections import Counter
from pathlib import Path
from typing import Any

from benchmarks.accuracy_grading import FOLDS, Set, split
from benchmarks.corpus import Json
from benchmarks.peers import process
from benchmarks.peers.environment import INSTALLS, Environment
from benchmarks.peers.shared import leaves, parsed
from llmconf import Sample
from llmconf._schema import compile_schema
from llmconf._signals.user_code import UserCode
from llmconf._voting.parsing import parse_samples
from llmconf._voting.tally import tally_votes
from llmconf._voting.votes import first_candidate

LOGPROB_PEERS = ("structured-logprobs", "llm-structured-confidence")
"""These read the logprobs of one sample."""


def _usable(of: Set, line: Json) -> list[tuple[Json, Json]]:
    """The samples that fit the schema, with their data. A provider that enforces it would send no others."""
    root = compile_schema(of.schema).root
    return [
        (sample, data)
        for sample, data in parsed(line["samples"])
        if root.problem(data) is None and data.keys() <= root.children.keys()
    ]


def _result(line: Json, data: Any, confidences: dict[str, float]) -> Json:
    """No peer scores a whole document, so it gets the product of its fields."""
    fields = {path: {"confidence": confidence} for path, confidence in confidences.items()}
    whole = math.prod(confidences.values()) if confidences else 0.0
    return {"document_id": line["id"], "data": data, "fields": fields, "confidence": whole}


def _cross_validate(peer: process.Peer, of: Set) -> list[Json]:
    most = 1 if peer.name in LOGPROB_PEERS else None
    given = [
        {
            "id": line["id"],
            "text": line["text"],
            "samples": [sample for sample, _ in _usable(of, line)][:most],
        }
        for line in of.lines
    ]
    answers = iter(peer.ask("extract", schema=of.schema, lines=[line for line in given if line["samples"]]))
    documents = []
    for line, shown in zip(of.lines, given, strict=True):
        data, signals = next(answers) if shown["samples"] else (None, {})
        documents.append((line, data, [(path, signals.get(path), ok) for path, ok in of.judge(data, line)]))
    results = []
    for fold in range(FOLDS):
        known, unseen = split(documents, fold)
        _, signals, correct = zip(*(leaf for _, _, judged in known for leaf in judged), strict=True)
        asked = [signal for _, _, judged in unseen for _, signal, _ in judged]
        p = iter(peer.ask("calibrate", signals=signals, correct=correct, unseen=asked))
        results += [
            _result(line, data, {leaf[0]: next(p) for leaf in judged}) for line, data, judged in unseen
        ]
    return results


def applies(name: str, of: Set) -> bool:
    return name not in LOGPROB_PEERS or any(sample.get("logprobs") for sample in of.lines[0]["samples"])


def cache_file(folder: Path, name: str, of: Set) -> Path:
    """Named by all that the predictions depend on, so that a stale file is never read."""
    code = [Path(__file__), *sorted(Path(process.__file__).parent.glob("*.py"))]
    inputs = [
        of.corpus / "grade.py",
        of.folder / "schema.json",
        of.folder / "labelled.jsonl.gz",
    ]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in code + inputs)).hexdigest()
    return folder / f"{name}-{of.name}-{digest[:12]}.json"


def predictions(
    environment: Environment, of: Set, cache: Path | None
) -> tuple[dict[str, list[Json]], list[str]]:
    """By peer, with a note on each: its version, or why it did not run."""
    found, notes = {}, []
    for name in (name for name in INSTALLS if applies(name, of)):
        file = cache and cache_file(cache, name, of)
        try:
            if file and file.exists():
                versions, found[name] = json.loads(file.read_text(encoding="utf-8"))
            else:
                with process.start(environment, name) as peer:
                    versions, found[name] = peer.versions, _cross_validate(peer, of)
                if file:
                    file.parent.mkdir(parents=True, exist_ok=True)
                    file.write_text(json.dumps([versions, found[name]]), encoding="utf-8")
            notes.append(f"{versions}.")
        except process.PeerError as error:
            notes.append(f"{error}.")
    return found, notes


def _majority(of: Set, values: list[Any]) -> Any:
    if values and all(isinstance(value, dict) for value in values):
        return {name: _majority(of, [value.get(name) for value in values]) for name in values[0]}
    if values and all(isinstance(value, list) for value in values):
        length = sorted(map(len, values))[(len(values) - 1) // 2]
        return [_majority(of, [rows[i] for rows in values if i < len(rows)]) for i in range(length)]
    keys = [of.grader.canonical(value) for value in values]
    return values[keys.index(Counter(keys).most_common(1)[0][0])] if values else None


def _aligned(of: Set, line: Json) -> Any:
    schema = compile_schema(of.schema)
    replies, _, _ = parse_samples(schema, [Sample(sample["content"]) for sample in line["samples"]])
    voted = replies and tally_votes(schema.root, replies, UserCode().same, None)
    return voted.assemble(first_candidate) if voted else None


def votes(of: Set) -> dict[str, list[Json]]:
    """The most common value, the earliest on a tie. A vote gives no confidence, so only its recall counts."""
    ways = {
        "vote, rows by position": lambda line: _majority(of, [data for _, data in _usable(of, line)]),
        "vote, rows aligned": lambda line: _aligned(of, line),
    }
    return {
        name: [
            _result(line, data := way(line), {path: 0.5 for path, _ in leaves(data or {})})
            for line in of.lines
        ]
        for name, way in ways.items()
    }
