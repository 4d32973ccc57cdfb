"""Send a class's labelled documents through a new pipeline, carry their labels over, refit and compare."""

import asyncio
import inspect
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass, field, replace
from functools import cache
from typing import Any

from llmconf._documents import Document
from llmconf._documents.sources import InputDocument
from llmconf.errors import InputError, LlmconfError, NoUsableSample
from llmconf.providers import _errors
from llmconf.result import Extraction
from llmconf.runs._compare import Comparison, compare
from llmconf.runs._errors import RunStopped, explain
from llmconf.runs._pool import in_order
from llmconf.runs._resume import keep_labels_on_one
from llmconf.runs._runner import RunResult
from llmconf.store._database import Database, StoreLocation, open_database
from llmconf.store._records import LabelledDocument, PriorExtraction
from llmconf.training._fit import FitReport, fit

Call = Callable[..., Any]

_PROBES = 5
"""A function that fails on this many documents and succeeds on none is not tried on the rest."""


@dataclass(frozen=True)
class ReplayReport:
    doc_class: str
    documents: int
    problems: list[str] = field(default_factory=list)
    fit: FitReport | None = None
    """Of the new pipeline."""
    comparison: Comparison | None = None
    """None if the documents have been through no other pipeline."""

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


class Replay:
    def __init__(self, database: Database, doc_class: str, limit: int | None = None) -> None:
        """`limit` keeps the newest documents."""
        self.database, self.doc_class = database, doc_class
        database.classes(doc_class)
        # An image has no text to send again.
        found = [each for each in database.labelled_documents(doc_class) if each.text_digest]
        if not found:
            raise InputError(f"{doc_class!r} has no labelled documents with a text, so nothing to replay")
        self.documents = found[-limit:] if limit else found
        self._pipelines: Counter[str | None] = Counter()
        self._problems: list[str] = []

    def history(self, document: LabelledDocument) -> list[PriorExtraction]:
        return self.database.prior_extractions(self.doc_class, document.document_id, document.text_digest)

    def lacking(self, pipeline: str | None) -> list[LabelledDocument]:
        """The documents that have no labelled extraction in this pipeline yet."""
        found = [
            document
            for document in self.documents
            if not any(each.labelled and each.pipeline == pipeline for each in self.history(document))
        ]
        self._pipelines[pipeline] += len(self.documents) - len(found)
        return found

    def entries(self, documents: Iterable[LabelledDocument]) -> Iterator[InputDocument]:
        for each in documents:
            document = self.database.get(each.id).document or Document("")
            yield InputDocument(f"document {each.document_id}", each.document_id, document)

    def take(self, document: LabelledDocument, line: RunResult) -> None:
        if line.result:
            keep_labels_on_one(self.database, line.result, self.history(document))
            self._pipelines[line.result.calibration.pipeline] += 1
        else:
            self._problems.append(line.problem or "")

    def finish(self) -> ReplayReport:
        report = ReplayReport(self.doc_class, len(self.documents), self._problems)
        if not (used := +self._pipelines):
            return report
        version = used.most_common(1)[0][0]
        fits = {each.pipeline.version: each for each in fit(self.database, self.doc_class)}
        pairs = map(self.history, self.documents)
        comparison = compare(self.database, self.doc_class, str(version), pairs)
        return replace(report, fit=fits.get(str(version)), comparison=comparison)


def replay(
    store: StoreLocation,
    doc_class: str,
    call: Call,
    *,
    limit: int | None = None,
    concurrency: int = 8,
    on_line: Callable[[RunResult], None] = lambda _: None,
) -> ReplayReport:
    """Replay through your own function, which makes a wrapped call on this store and returns its response.

    It gets a `Document`, or the text if its parameter is named `text` or annotated `str`.
    """
    work = Replay(open_database(store, create=False), doc_class, limit)

    def line(document: LabelledDocument) -> RunResult:
        return _called(work, call, next(work.entries([document])))

    def take(document: LabelledDocument, found: RunResult) -> None:
        work.take(document, found)
        on_line(found)

    # Only a call can show which pipeline the function is now. The last document is the least likely done.
    rest, version = list(work.documents), None
    while rest and version is None and len(work.documents) - len(rest) < _PROBES:
        take(probe := rest.pop(), found := line(probe))
        version = found.result and found.result.calibration.pipeline
    if version:
        todo = set(rest)
        rest = [document for document in work.lacking(version) if document in todo]
        for document, found in zip(rest, in_order(line, rest, concurrency), strict=True):
            take(document, found)
    return work.finish()


def _called(work: Replay, call: Call, entry: InputDocument) -> RunResult:
    try:
        returned = call(_argument(call, entry.document))
        if inspect.iscoroutine(returned):
            returned = asyncio.run_coroutine_threadsafe(returned, _loop()).result()
        result = returned if isinstance(returned, Extraction) else getattr(returned, "extraction", returned)
        if result is None and returned is not None:
            raise NoUsableSample("no sample could be used")
    except Exception as error:
        said = str(error) if isinstance(error, LlmconfError) else explain(error, entry.document.text)
        # A bad reply fails validation with a ValueError, and the SDK's own errors may be about one document.
        of_one = isinstance(error, ValueError | NoUsableSample) or "FinishReason" in type(error).__name__
        if not of_one and (_errors.is_fatal(error) or _errors.status(error) == 404):
            raise RunStopped(f"{entry.where}: the function failed: {said}") from error
        return RunResult(entry.id, problem=f"{entry.where}: {said}")
    return RunResult(entry.id, _checked(work, result, entry))


@cache
def _loop() -> asyncio.AbstractEventLoop:
    """One for all calls, since an async client's connections belong to a loop."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="llmconf", daemon=True).start()
    return loop


def _argument(call: Call, document: Document) -> Document | str:
    first = next(iter(inspect.signature(call).parameters.values()), None)
    as_text = first and (first.annotation in (str, "str") or first.name == "text")
    return document.text if as_text else document


def _checked(work: Replay, result: Any, entry: InputDocument) -> Extraction[Any]:
    if not isinstance(result, Extraction):
        raise InputError("the function must return the wrapped call's response, or its extraction")
    if result.doc_class != work.doc_class:
        raise InputError(f"the function extracts {result.doc_class!r}; pass doc_class={work.doc_class!r}")
    try:
        record = work.database.get(result.id)
    except InputError:
        raise InputError(f"the function's client must be wrapped with store={work.database.name!r}") from None
    if record.pipeline.prompt is None or result.text != entry.document.text:
        raise InputError("the function must pass the document, unchanged, as document= in its call")
    if result.document_id != entry.id:
        # Under its own id, `forget` finds it, and a fit knows it for the same document.
        work.database.update_record(replace(record, result=replace(record.result, document_id=str(entry.id))))
    return result
