"""Time `llmconf report`, `monitor`, `threshold` and `assess` on a million synthetic fields.

python benchmarks/million_fields.py [--fields 1000000] [--keep DIR]

Nine fields in ten have gold labels and are the fit's evidence, which is the most work for these commands.
The rest are routed and audited. Filling the store takes minutes and is not timed; `--keep` saves it.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

from llmconf import Extraction, FieldResult, Store
from llmconf._schema import compile_schema
from llmconf._thresholds.policy import Threshold, route
from llmconf.calibration._heldout import HeldOut
from llmconf.calibration._model.calibrator import prior
from llmconf.result import Calibration, Signals
from llmconf.store import Answer, Record
from llmconf.store._stored_calibrator import FitSummary
from tests.synthetic.stream import PIPELINE, World

WORLD = World(fields=20)
NAMES = [f"f{number}" for number in range(WORLD.fields)]
SCHEMA = compile_schema({"type": "object", "properties": {name: {"type": "integer"} for name in NAMES}})


def add(store: Store, documents: HeldOut, prefix: str, threshold: Threshold | None = None) -> None:
    raw, answers = dict.fromkeys(NAMES, 1), []
    calibration = Calibration("fitted", 1) if threshold else Calibration()
    for number, positions in enumerate(np.arange(len(documents.correct)).reshape(-1, len(NAMES))):
        key, confidences = f"{prefix}{number}", documents.confidence[positions].tolist()
        routes = route(threshold, NAMES, confidences, 0.5, key)
        fields, truth = {}, {}
        for name, at, confidence, (decision, audit, chance) in zip(
            NAMES, positions, confidences, routes, strict=True
        ):
            signals = Signals(*(None if np.isnan(s) else s for s in documents.signals[at].tolist()))
            fields[name] = FieldResult(
                1, confidence, decision, audit, signals=signals, review_probability=chance
            )
            if decision == "review":
                truth[name] = int(documents.correct[at])
        result = Extraction(key, key, "Big", raw, raw, 0.5, "review", fields, calibration)
        store._database.save(Record(result, PIPELINE, SCHEMA, None, []))
        if truth:
            answers.append((key, Answer(corrected=truth)))
    for start in range(0, len(answers), 500):
        store.record_outcomes(answers[start : start + 500])


def fill(folder: Path, fields: int) -> None:
    rng, documents = np.random.default_rng(0), fields // len(NAMES)
    training = WORLD.draw(documents - documents // 10, rng)
    with Store(folder / "llmconf.db") as store:
        add(store, training, "old")
        store._database.activate(
            "Big", PIPELINE, model=prior(), threshold=None, report=FitSummary(), heldout=training
        )
        add(store, WORLD.draw(documents // 10, rng), "new", store.set_threshold("Big", max_error=0.05))
    scores = WORLD.draw(documents, rng)
    rows = np.c_[scores.before, scores.correct, scores.document]
    np.savetxt(folder / "scores.csv", rows, "%.6f,%d,%d", header="confidence,correct,document", comments="")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fields", type=int, default=1_000_000)
    parser.add_argument("--keep", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = (options.keep or Path(temporary)) / str(options.fields)
        if not folder.exists():
            folder.mkdir(parents=True)
            fill(folder, options.fields)
        print(f"{f'{options.fields:,} fields':20}{'seconds':>9}{'CPU':>7}")
        for command in (
            "report",
            "monitor",
            "threshold --doc-class Big --max-error 0.05",
            "assess scores.csv",
        ):
            words = command.split()
            start = time.perf_counter()
            arguments = [sys.executable, "-m", "llmconf", *words, "--store", "llmconf.db"]
            child = subprocess.Popen(arguments, cwd=folder, stdout=subprocess.DEVNULL)
            _, status, usage = os.wait4(child.pid, 0)
            if code := os.waitstatus_to_exitcode(status):
                sys.exit(f"llmconf {command} exited with {code}")
            seconds, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
            print(f"{words[0]:20}{seconds:9.1f}{cpu:7.1f}", flush=True)


if __name__ == "__main__":
    main()
