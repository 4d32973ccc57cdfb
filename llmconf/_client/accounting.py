"""Give an extraction of a wrapped client its span, and add its replies to the totals of spend."""

import logging
from collections.abc import AsyncIterator, Iterator
from contextlib import AbstractContextManager, asynccontextmanager, contextmanager
from functools import partial
from typing import TYPE_CHECKING

from llmconf._client import send_async
from llmconf._client.drawing import Drawing
from llmconf._client.plan import Plan
from llmconf._scoring import telemetry
from llmconf._text.wording import counted
from llmconf.errors import StoreError
from llmconf.store._spend_values import Charge

if TYPE_CHECKING:
    from llmconf.store._database import Database

log = logging.getLogger("llmconf")

_PROVIDER_BY_CLOUD = {
    ("openai", "azure"): "azure.ai.openai",
    ("anthropic", "aws"): "aws.bedrock",
    ("anthropic", "google"): "gcp.vertex_ai",
}
"""OpenTelemetry's names, by the SDK and the server's name. Any other server goes by the name of its SDK."""


def span_of(plan: Plan) -> AbstractContextManager[None]:
    request = plan.request
    provider = _PROVIDER_BY_CLOUD.get((request.api.sdk, request.server.name), request.api.sdk)
    return telemetry.extraction_span(plan.job.doc_class, provider, request.model)


class Account:
    """Surrounds the three steps of an extraction. Its replies are counted however the extraction ends."""

    def __init__(self, drawing: Drawing, database: "Database | None") -> None:
        self._drawing = drawing
        self._database = database

    def skip_store(self) -> None:
        """Leave the spend unwritten, so that the caller does not wait again for a store that is down."""
        self._database = None

    @contextmanager
    def kept(self) -> Iterator[None]:
        with span_of(self._drawing.first.plan):
            try:
                yield
            finally:
                self._write(self._charges())

    @asynccontextmanager
    async def kept_async(self) -> AsyncIterator[None]:
        with span_of(self._drawing.first.plan):
            try:
                yield
            finally:
                if (charges := self._charges()) and self._database:
                    await send_async.clean_up_off_loop(partial(self._write, charges))

    def _charges(self) -> list[Charge]:
        """Return a charge for each new reply, and count it on the span."""
        replies = self._drawing.new_replies
        for reply in replies:
            telemetry.note_usage(reply.usage)
        return [Charge(self._drawing.first.plan.job.doc_class, reply.model, reply.usage) for reply in replies]

    def _write(self, charges: list[Charge]) -> None:
        if not charges or self._database is None:
            return
        try:
            self._database.add_spend(charges)
        except StoreError as error:
            missing = counted(len(charges), "request")
            log.warning("the store failed, so its totals of spend lack %s: %s", missing, error)
