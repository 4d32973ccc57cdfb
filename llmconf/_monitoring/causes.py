"""Name the cause of a sharp fall in automation, and what to do about it."""

import math
from collections import Counter
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from llmconf._monitoring import window as windows
from llmconf._monitoring.automation import LARGE_CHANGE, RECENT_DOCUMENTS, Timeline
from llmconf._monitoring.level import Fall
from llmconf._monitoring.routing import Routing
from llmconf._monitoring.steps import Commands, Step
from llmconf._monitoring.words import listed, signal_title
from llmconf._pipeline import PipelineKey
from llmconf._thresholds.long_documents import max_fields_for
from llmconf.calibration._arrays import positions_by_name
from llmconf.errors import InputError
from llmconf.notes import WarningCode, codes_of
from llmconf.result import SIGNALS
from llmconf.store._database import Database
from llmconf.store._field_table import FieldTable

_RESULTS_READ = 30
"""How many results on each side of a fall are read for their warnings."""

_MORE_OFTEN = 0.25
"""A warning explains a fall if this share more of the results have it."""

_MOVED = 0.05
"""A signal is named if its mean, or the share of fields that have it, fell by this much."""

_MOST_NAMED = 3


class Cause(NamedTuple):
    code: str
    text: str
    """A whole sentence."""
    steps: list[Step]


def _failure(code: str, text: str, remedy: str) -> Cause:
    return Cause(code, text, [Step(remedy)])


# In the order in which they are tried. The warnings' own texts are not shown, as they can quote a server.
_FAILURES: dict[str, Cause] = {
    WarningCode.OTHER_MODEL_FAILED: _failure(
        "other_model",
        "One of the other models that you ask is failing, and without it values get lower confidences.",
        "Check that model's key, name and rate limit. The warnings of recent results have its error.",
    ),
    WarningCode.NO_SECOND_READING: _failure(
        "second_reading",
        "Documents now come without the second reading that the fit relies on.",
        "Pass each document's second reading again, or call `document.reread()`.",
    ),
    WarningCode.ATTACHMENT_NOT_READ: _failure(
        "missing_input",
        "The attached files can no longer be read, so values cannot be checked against their text.",
        "Check the files and the OCR. The warnings of recent results say what failed.",
    ),
    WarningCode.NO_LOGPROBS: _failure(
        "missing_input",
        "The model's replies no longer have logprobs, which the fit relies on.",
        "Check the provider, and any gateway in front of it.",
    ),
    WarningCode.NO_EVIDENCE: _failure(
        "missing_input",
        "The model's replies no longer have the quotes and scores that the fit relies on.",
        "The warnings of recent results say why they were left out.",
    ),
    WarningCode.REQUESTS_FAILED: _failure(
        "missing_input",
        "Requests to the model are failing, so documents have fewer samples.",
        "Check the provider and its rate limit. The warnings of recent results have the error.",
    ),
    WarningCode.USER_CODE_FAILED: _failure(
        "missing_input",
        "One of your own rules or signals is failing.",
        "Fix it. The warnings of recent results name it.",
    ),
}

_PARTS = {"sampling": "sampling settings", "features": "release of llmconf"}


def pipeline_change(routing: Routing, old: PipelineKey) -> str:
    """Say which parts differ from an earlier pipeline, as in "The model and prompt changed"."""
    new = routing.pipeline or old
    parts = listed([_PARTS.get(part, part) for part in new.changes_from(old)])
    return f"The {parts} changed" + (f" (from {old.model} to {new.model})" if new.model != old.model else "")


def cause_of(
    fall: Fall,
    database: Database,
    table: FieldTable,
    timeline: Timeline,
    routing: Routing,
    commands: Commands,
) -> Cause:
    """Try the causes from the most certain to the least."""
    if fall.change:
        return _threshold_cause(fall.change.cause, routing, commands)
    earlier = timeline.before(fall.position)
    before = _entries_of(table, earlier)
    after = _entries_of(table, timeline[fall.position :][-RECENT_DOCUMENTS:])
    failure = _new_failure(database, before, after)
    if before.pipeline[-1] != routing.version:
        old = next(
            key for key in database.pipelines(commands.doc_class) if key.version == before.pipeline[-1]
        )
        return _pipeline_cause(routing, old, failure, commands)
    if not routing.expected_share:
        return _threshold_cause(
            routing.changes[-1].cause if routing.changes else "unknown", routing, commands
        )
    if failure:
        return failure
    if routing.changes and routing.changes[-1].automated - routing.expected_share >= LARGE_CHANGE / 2:
        text = "No fit has run for a long time, so more is audited to keep the accuracy target."
        return Cause("no_fit", text, [commands.step("Fit again, and then each night.", "fit")])
    # Several small steps of the threshold can add up to a fall that none of them was.
    then = [change for change in routing.changes if change.at <= earlier.created_at[len(earlier) // 2]]
    if then and then[-1].automated - routing.expected_share >= max(LARGE_CHANGE, fall.before * 0.2):
        steps = routing.changes[len(then) - 1 :]
        largest = int(np.argmin(np.diff([change.automated for change in steps]))) + 1 if steps[1:] else 0
        return _threshold_cause(steps[largest].cause, routing, commands)
    return _documents_cause(before, after, routing, commands)


def _entries_of(table: FieldTable, timeline: Timeline) -> FieldTable:
    return windows.subset(table, np.isin(table.extraction, timeline.extraction))


def _pipeline_cause(routing: Routing, old: PipelineKey, failure: Cause | None, commands: Commands) -> Cause:
    text = f"{pipeline_change(routing, old)}, and the new pipeline has too few labels to accept as much."
    if failure:
        return Cause(failure.code, f"{text} {failure.text}", failure.steps)
    return Cause("pipeline", text, new_pipeline_steps(routing, commands))


def new_pipeline_steps(routing: Routing, commands: Commands) -> list[Step]:
    if routing.prompt_unknown:
        text = "Pass `document=` or `prompt_version=` in the call, so that llmconf can notice a new prompt."
        return [Step(text)]
    return [
        commands.step("Review the new pipeline's documents.", "review"),
        commands.step("Fit on those reviews, and automation builds up again.", "fit"),
        commands.step(
            "To get there sooner, run your labelled documents through the new pipeline. "
            "Replace MODULE:FUNCTION with the function that makes your call.",
            "replay",
            "--call",
            "MODULE:FUNCTION",
        ),
    ]


def tightened_steps(commands: Commands) -> list[Step]:
    return [
        Step("Look for a change in the documents, their OCR or the model."),
        commands.step(
            "Answer the reviews. Automation returns by itself once they show that the errors have fallen.",
            "review",
        ),
        commands.step("If the change is permanent, fit on those reviews.", "fit"),
    ]


def _threshold_cause(cause: str, routing: Routing, commands: Commands) -> Cause:
    go_on = [
        commands.step("Keep answering the reviews.", "review"),
        commands.step("Fit on those reviews. Automation rises again if they show that it is safe.", "fit"),
    ]
    if cause == "blocked" or (routing.threshold and routing.threshold.blocked):
        steps = [commands.step("Answer the audits.", "review"), commands.step("Then fit again.", "fit")]
        return Cause(
            "audits", "Too many audits had no answer, so the error rate could not be measured.", steps
        )
    if cause == "policy":
        step = commands.step("To compare the review work under other policies, see the report.", "report")
        return Cause("policy", "The policy was changed to one that needs more review.", [step, *go_on])
    if cause in ("tightened", "recovered"):
        text = "Routing tightened by itself, because checks found too many wrong values among the accepted."
        return Cause("tightened", text, tightened_steps(commands))
    if cause in ("rollback", "import"):
        done = "rolled back" if cause == "rollback" else "imported"
        step = commands.step("If that was a mistake, find the version to go back to.", "calibrators list")
        return Cause(cause, f"A calibrator was {done}, and its threshold accepts less.", [step, *go_on])
    if cause == "unknown":
        return Cause("refit", "After a fit or a change of policy, nothing can be accepted safely.", go_on)
    text = "A fit set a stricter threshold, because the newest labels no longer support the old one."
    return Cause("refit", text, go_on)


def _new_failure(database: Database, before: FieldTable, after: FieldTable) -> Cause | None:
    old, new = _warning_shares(database, before), _warning_shares(database, after)
    for code, cause in _FAILURES.items():
        if new.get(code, 0) - old.get(code, 0) >= _MORE_OFTEN:
            return cause
    if _availability(before, "reading") - _availability(after, "reading") >= _MORE_OFTEN:
        return _FAILURES[WarningCode.NO_SECOND_READING]
    return None


def _warning_shares(database: Database, table: FieldTable) -> dict[str, float]:
    """Find, for each code, the share of the newest results that have such a warning."""
    ids = list(dict.fromkeys(table.extraction_id.tolist()))[-_RESULTS_READ:]
    counts: Counter[str] = Counter()
    for extraction_id in ids:
        # The document may have been forgotten since the table was read.
        with suppress(InputError):
            result = database.get_labelled(extraction_id, contents=False).record.result
            counts.update(set(codes_of(result.warnings)))
    return {code: count / len(ids) for code, count in counts.items()}


def _availability(table: FieldTable, signal: str) -> float:
    return float(np.mean(~np.isnan(table.signals[:, SIGNALS.index(signal)]))) if len(table) else 0.0


def _documents_cause(before: FieldTable, after: FieldTable, routing: Routing, commands: Commands) -> Cause:
    if longer := _longer_documents(before, after, routing, commands):
        return longer
    signals = _fallen_signals(before, after)
    if not signals and after.calibrator[0] != before.calibrator[0]:
        return _threshold_cause("fit", routing, commands)
    text = "The documents are unlike the earlier ones"
    text += f": {'; '.join(signals)}." if signals else ", and their values get lower confidences."
    if fields := _fields_that_lost_most(before, after):
        text += f" Most of the new reviews are of {listed(fields)}."
    steps = [
        commands.step("Look at the newest documents and their OCR, and answer their reviews.", "review"),
        commands.step("If the change is permanent, fit on those reviews.", "fit"),
    ]
    return Cause("documents", text, steps)


def _longer_documents(
    before: FieldTable, after: FieldTable, routing: Routing, commands: Commands
) -> Cause | None:
    """Say whether the fall comes from documents with more fields than the threshold accepts from."""
    if routing.threshold is None or math.isinf(routing.threshold.max_fields):
        return None
    # A fit may have raised the maximum since the fall.
    max_fields = min(routing.threshold.max_fields, max_fields_for(np.bincount(before.extraction).max()))
    if _share_too_long(after, max_fields) - _share_too_long(before, max_fields) < LARGE_CHANGE / 2:
        return None
    text = "The documents are longer than the earlier ones. "
    if _share_too_long(after, routing.threshold.max_fields) < LARGE_CHANGE / 2:
        text += "A fit has since found that the promise holds for them."
        return Cause("documents", text, [Step("This alarm will end as new documents are automated again.")])
    text += f"Those with more than {routing.threshold.max_fields:,} fields go to review."
    steps = [
        commands.step("Keep answering their reviews.", "review"),
        commands.step("Fit each night. Automation returns once the promise is shown for them too.", "fit"),
    ]
    return Cause("documents", text, steps)


def _share_too_long(table: FieldTable, max_fields: float) -> float:
    """Return the share of the fields that are in longer documents than this, with nothing accepted."""
    lengths = np.bincount(table.extraction)
    has_accepted = np.bincount(table.extraction, table.accepted) > 0
    return float(lengths[(lengths > max_fields) & ~has_accepted].sum() / len(table))


def _fallen_signals(before: FieldTable, after: FieldTable) -> list[str]:
    """Describe the signals that fell most."""
    falls = []
    for signal, old, new in zip(SIGNALS, before.signals.T, after.signals.T, strict=True):
        title, had, has = signal_title(signal), _availability(before, signal), _availability(after, signal)
        falls.append((had - has, f"the share of fields with {title} went from {had:.2f} to {has:.2f}"))
        if had and has:
            was, now = float(np.nanmean(old)), float(np.nanmean(new))
            falls.append((was - now, f"{title} went from {was:.2f} to {now:.2f}"))
    return [text for size, text in sorted(falls, reverse=True)[:_MOST_NAMED] if size >= _MOVED]


def _fields_that_lost_most(before: FieldTable, after: FieldTable) -> list[str]:
    """Name the fields behind most of the added reviews, if they are few."""
    added: Counter[str] = Counter()
    for table, sign in ((after, 1), (before, -1)):
        documents = len(np.unique(table.extraction))
        for name, positions in positions_by_name(table.field[~table.accepted]).items():
            added[name] += round(1000 * sign * len(positions) / documents)
    most = [(name, count) for name, count in added.most_common(_MOST_NAMED) if count > added.total() / 4]
    return [name for name, _ in most] if sum(count for _, count in most) > 0.6 * added.total() else []
