"""Anthropic's Message Batches API."""

import json
from collections.abc import Iterator, Sequence
from itertools import takewhile

from llmconf.providers.api import Json, dig
from llmconf.runs._batch.api import CANCELLED, EXPIRED, BatchApi, BatchEnd, BatchResult

_STATUSES = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
}


class AnthropicBatches(BatchApi):
    def line(self, custom_id: str, body: Json) -> Json:
        return {"custom_id": custom_id, "params": body}

    def submit(self, lines: Sequence[bytes], token: str) -> str:
        return str(self.once.messages.batches.create(requests=[json.loads(line) for line in lines]).id)

    def find(self, token: str, size: int, since: float) -> list[str]:
        """A batch takes no label. Another of the same size does no harm: no custom id will match."""
        every = self.client.messages.batches.list(limit=100)
        recent = takewhile(lambda batch: batch.created_at.timestamp() >= since, every)
        return [batch.id for batch in recent if sum(batch.request_counts.to_dict().values()) == size]

    def ending(self, batch_id: str) -> BatchEnd | None:
        ended = self.client.messages.batches.retrieve(batch_id).processing_status == "ended"
        return BatchEnd() if ended else None

    def results(self, batch_id: str) -> Iterator[BatchResult]:
        for found in self.client.messages.batches.results(batch_id):
            result = found.result.to_dict(mode="json", warnings=False)
            if result["type"] == "succeeded":
                yield BatchResult(found.custom_id, 200, result.get("message"))
            elif result["type"] == "errored":
                kind = dig(result, "error", "error", "type")
                yield BatchResult(found.custom_id, _STATUSES.get(kind, 500), result.get("error"))
            else:
                yield BatchResult(
                    found.custom_id, CANCELLED if result["type"] == "canceled" else EXPIRED, None
                )
