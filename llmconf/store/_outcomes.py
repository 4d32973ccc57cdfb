"""Writing outcomes, and reading them back as verdicts."""

import time
from collections.abc import Iterable
from dataclasses import replace

from sqlalchemy import BindParameter, Connection, bindparam, select

from llmconf._schema.nodes import entries
from llmconf._schema.paths import field_of
from llmconf.store import _classes, _extractions, _tables
from llmconf.store._codec import pack
from llmconf.store._records import Amender, Amendment, Changes, Labelled, LeafOutcome

_outcome, _extraction = _tables.outcomes.c, _tables.extractions.c
_NUMBER: BindParameter[int] = bindparam("of")
_INSERT = _tables.outcomes.insert()
_DELETE = _tables.outcomes.delete().where(
    _outcome.extraction == _NUMBER, _outcome.position == bindparam("at")
)
_SET_PENDING = _tables.extractions.update().where(_extraction.number == _NUMBER)
_DROP_TRUTH = _tables.truths.delete().where(_tables.truths.c.extraction == _NUMBER)
_ADD_TRUTH = _tables.truths.insert()


def amend(connection: Connection, work: Iterable[tuple[str, Amender]]) -> list[Changes]:
    """Apply each function to its extraction, by id. Gives, for each, the changes that would undo it."""
    located = [(name, *_extractions.locate(connection, name), amender) for name, amender in work]
    _classes.lock(connection, (doc_class for _, _, doc_class, _ in located))
    undo = []
    for name, number, _, amender in located:
        found = _extractions.load(connection, [number], contents=False)
        if not found:
            raise _extractions.unknown(name)
        undo.append(_write(connection, number, found[0], amender(found[0])))
    return undo


def _write(connection: Connection, number: int, known: Labelled, amendment: Amendment) -> Changes:
    record, result = known.record, known.record.result
    changes = {path: new for path, new in amendment.changes.items() if new != known.outcomes.get(path)}
    if not changes:
        return {}
    positions = {path: position for position, path in enumerate(result.fields)}
    replaced = [{"of": number, "at": positions[path]} for path in changes if path in known.outcomes]
    fresh = [new for new in changes.values() if new]
    # Removed verdicts move `outcomes` too, so that it alone tells whether a fit is out of date.
    last = _classes.advance(
        connection, result.doc_class, outcomes=len(changes), removals=len(replaced)
    ).outcomes
    if replaced:
        connection.execute(_DELETE, replaced)
    leaves = {
        path: value
        for path, node, value in entries(record.schema.root, result.raw)
        if node.kind not in ("list", "object")
    }
    shared = {"extraction": number, "doc_class": result.doc_class, "recorded_at": time.time()}
    rows = [
        shared
        | {
            "position": positions[new.path],
            "seq": seq,
            "path": new.path,
            "leaf": new.path in leaves,
            "correct": new.correct,
            "source": new.source,
            "weight": new.weight,
            "value": leaves.get(new.path),
            "truth": new.truth,
            "missing": new.missing or None,
        }
        for seq, new in enumerate(fresh, last - len(fresh) + 1)
    ]
    if rows:
        connection.execute(_INSERT, rows)

    now = replace(known, outcomes={path: o for path, o in (known.outcomes | changes).items() if o})
    connection.execute(_SET_PENDING, {"of": number, "pending": len(now.pending)})
    if known.truth is not None:
        connection.execute(_DROP_TRUTH, {"of": number})
    truth = amendment.truth
    if truth is not None:
        connection.execute(_ADD_TRUTH, {"extraction": number, "truth": pack(truth)})
    return {path: known.outcomes.get(path) for path in changes}


_VERDICTS = (
    select(_outcome.seq, *_extraction["document_id", "text_digest"])
    .add_columns(*_outcome["path", "value", "truth", "correct"])
    .select_from(_tables.outcomes.join(_tables.extractions))
    .where(_outcome.doc_class == bindparam("doc_class"), _outcome.seq > bindparam("after"), _outcome.leaf)
    .order_by(_outcome.seq.desc())
)


def verdicts(connection: Connection, doc_class: str, after: int, limit: int | None) -> list[LeafOutcome]:
    rows = connection.execute(_VERDICTS.limit(limit), {"doc_class": doc_class, "after": after}).all()
    return [
        LeafOutcome(seq, document_id, text_digest, field_of(path), value, truth, correct)
        for seq, document_id, text_digest, path, value, truth, correct in reversed(rows)
    ]
