"""`capture`: give llmconf's keywords to the calls that a framework makes, and collect their extractions."""

from contextvars import ContextVar
from functools import partial
from typing import Any, Self, Unpack

from llmconf._client.arguments import KEYWORDS
from llmconf._client.rejection import Saved, publish
from llmconf._client.send_async import clean_up_off_loop
from llmconf._documents import Document
from llmconf._schema import compile_schema
from llmconf._scoring.job import Job, checked_document
from llmconf._scoring.options import DEFAULT_OPTIONS, OptionKeywords, check_keywords
from llmconf.errors import InputError, warn
from llmconf.notes import Note, WarningCode
from llmconf.providers._json import Json, omit
from llmconf.result import Extraction

_INNERMOST: ContextVar["Capture | None"] = ContextVar("llmconf_capture", default=None)
_LAST_ID: ContextVar[str] = ContextVar("llmconf_last_extraction", default="")
"""The last extraction that this thread or task got in a capture. Others may share the capture."""

_NO_CALL = Note(
    WarningCode.NOT_SCORED,
    "nothing was scored in this capture, because no wrapped client was called in it. Check that the framework"
    " was given the wrapped client (the async one for an async call). If the call runs in a thread that you"
    " start, open the capture in that thread",
)
_NO_ANSWER_TOOL = Note(
    WarningCode.NOT_SCORED,
    "nothing was scored in this capture. The calls offered tools, and the model called none that llmconf"
    " knows to return the data. Pass that tool's model as capture(schema=...)",
)


class CaptureKeywords(OptionKeywords, total=False):
    document: str | Document | None
    schema: Any


class Capture:
    """The extractions that were made inside one `with llmconf.capture(...)` block.

    Attributes:
        extraction: The last extraction. It is None if no call was scored, or if a framework's retry was
            the last call and could not be scored.
        extractions: Every extraction, in the order in which they finished.
    """

    def __init__(self, keywords: Json) -> None:
        self.extraction: Extraction[Any] | None = None
        self.extractions: list[Extraction[Any]] = []
        self._keywords = keywords
        self._outer: Capture | None = None
        self._was_entered = self._is_open = False
        self._saw_structured_call = False
        self._last_saved: Saved | None = None
        self._provisional: dict[str, Saved] = {}
        """The extractions that stay out of the feed until the block ends, by id."""
        self._warning_if_empty: Note | None = _NO_CALL

    def __enter__(self) -> Self:
        if self._was_entered:
            raise InputError("a capture can be used once; call llmconf.capture(...) again for each block")
        self._was_entered = self._is_open = True
        self._outer = next(iter(_open_captures()), None)
        _INNERMOST.set(self)
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        self._close()
        self._update_store(error)
        self._warn_if_empty(error)

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        self._close()
        if self._provisional or (error and self._last_saved):
            await clean_up_off_loop(partial(self._update_store, error))
        self._warn_if_empty(error)

    def _close(self) -> None:
        self._is_open = False
        # A generator may close its block in another context, or after a later block has opened.
        if _INNERMOST.get() is self:
            _INNERMOST.set(self._outer)

    def _update_store(self, error: BaseException | None) -> None:
        """Send the last extraction to review if the error rejects it, and publish the others."""
        saved, self._last_saved = self._last_saved, None
        provisional, self._provisional = self._provisional, {}
        if saved and saved.is_rejected_by(error):
            provisional.pop(saved.extraction_id, None)
            saved.send_to_review()
        publish(list(provisional.values()))

    def _warn_if_empty(self, error: BaseException | None) -> None:
        if error is None and not self._saw_structured_call and self._warning_if_empty:
            warn(self._warning_if_empty)


def capture(**keywords: Unpack[CaptureKeywords]) -> Capture:
    """Collect the extractions of the calls on wrapped clients inside a `with` block.

    Use it where a framework makes the call, so that you cannot pass `document=` or read
    `response.extraction`. Each thread and each asyncio task sees only its own capture. A capture inside
    another takes the outer one's keywords as its defaults, and both collect its extractions.

    The framework may still reject an answer, so `Store.finished` gives the document once the block has ended.

    Keyword Args:
        document: The text that the values are checked against, or a `Document`.
        schema: A pydantic model or a JSON Schema, for a call that does not send one, as in JSON mode. It
            also tells llmconf which of an agent's tools returns the data.
        document_id: Your name for the document.
        doc_class: The class whose calibrator and threshold apply.
        prompt_version: Your name for the prompt.
        n_samples: As for `wrap`, and so are `rules`, `signals` and `borrow_from`.

    Returns:
        A context manager, for `with` or `async with`, that has `extraction` and `extractions`.

    Raises:
        InputError: A keyword has a bad value.

    Example:
        >>> import llmconf
        >>> from pydantic import BaseModel
        >>> from llmconf.testing import FakeProvider
        >>> class Invoice(BaseModel):
        ...     total: float
        >>> client = llmconf.wrap(FakeProvider({"total": 27.8}).openai())
        >>> messages = [{"role": "user", "content": "Total 27.80"}]
        >>> with llmconf.capture(document="Total 27.80", doc_class="Bill") as captured:
        ...     _ = client.chat.completions.parse(model="any", messages=messages, response_format=Invoice)
        >>> captured.extraction.data, captured.extraction.doc_class
        (Invoice(total=27.8), 'Bill')
    """
    check_keywords("capture", keywords, KEYWORDS)
    # A bad value must raise here. Inside a framework's call, the error would be wrapped or retried.
    DEFAULT_OPTIONS.updated(keywords)
    checked_document(keywords.get("document"))
    if keywords.get("schema") is not None:
        compile_schema(keywords["schema"])
    return Capture(dict(keywords))


class OpenCaptures:
    """The captures that are open around one call."""

    def __init__(self) -> None:
        self._captures = _open_captures()

    def __bool__(self) -> bool:
        return bool(self._captures)

    @property
    def keywords(self) -> Json | None:
        """Their keywords, of which the innermost wins. It is None outside any capture."""
        if not self._captures:
            return None
        keywords: Json = {}
        for captured in reversed(self._captures):
            keywords = with_defaults(captured._keywords, keywords)
        return keywords

    def add(self, extraction: Extraction[Any], saved: Saved | None = None) -> None:
        for captured in self._captures:
            captured.extractions.append(extraction)
            captured.extraction, captured._saw_structured_call = extraction, True
        if self._captures:
            # An outer capture may hold many documents at once, and cannot tell which an error is about.
            self._captures[0]._last_saved = saved
            _LAST_ID.set(extraction.id)

    def add_provisional(self, saved: Saved) -> None:
        """Leave it to the innermost capture to publish an extraction. This may write to the store."""
        innermost = self._captures[0]
        innermost._provisional[saved.extraction_id] = saved
        if not innermost._is_open:
            # The call has outlived its block.
            publish([saved])

    def take_kept(self, job: Job) -> Saved | None:
        """Return the caller's last provisional extraction if this job shows that it was kept."""
        provisional = self._captures[0]._provisional if self._captures else {}
        last = provisional.get(_LAST_ID.get())
        return provisional.pop(last.extraction_id, None) if last and last.is_kept_before(job) else None

    def note_structured_call(self, is_retry: bool = False) -> None:
        """Note a call that is scored, raises, or has a warning of its own."""
        for captured in self._captures:
            captured._saw_structured_call = True
            # An error from now on is about this call, and not about the last extraction.
            captured._last_saved = None
            if is_retry:
                # The framework has rejected the last extraction, so the caller will not get its data.
                captured.extraction = None

    def note_other_call(self, offers_tools: bool) -> None:
        for captured in self._captures:
            if offers_tools:
                captured._warning_if_empty = _NO_ANSWER_TOOL
            elif captured._warning_if_empty is _NO_CALL:
                captured._warning_if_empty = None


def with_defaults(keywords: Json, defaults: Json) -> Json:
    """Return llmconf's keywords from both. The id of one document is never a default for another."""
    given = {name: keywords[name] for name in KEYWORDS if keywords.get(name) is not None}
    if "document" in given and "document" in defaults:
        texts = [getattr(source["document"], "text", source["document"]) for source in (given, defaults)]
        if texts[0] != texts[1]:
            defaults = omit(defaults, "document_id")
    return defaults | given


def _open_captures() -> list[Capture]:
    """List them from the innermost. A task that outlives a block must not go on using its document."""
    captures = []
    captured = _INNERMOST.get()
    while captured:
        if captured._is_open:
            captures.append(captured)
        captured = captured._outer
    return captures
