"""OpenAI's Batch API: a file of requests goes up, and files of replies and errors come down."""

import json
from collections.abc import Iterator, Sequence
from itertools import takewhile

from llmconf.providers.api import Json, dig
from llmconf.runs._batch.api import CANCELLED, EXPIRED, BatchApi, BatchEnd, BatchResult

_UNRUN = {"batch_expired": EXPIRED, "batch_cancelled": CANCELLED}


class OpenAIBatches(BatchApi):
    @property
    def _endpoint(self) -> str:
        return "/v1/" + "/".join(self.api.resource)

    def line(self, custom_id: str, body: Json) -> Json:
        return {"custom_id": custom_id, "method": "POST", "url": self._endpoint, "body": body}

    def submit(self, lines: Sequence[bytes], token: str) -> str:
        file = self.client.files.create(file=("requests.jsonl", b"\n".join(lines) + b"\n"), purpose="batch")
        batch = self.once.batches.create(
            input_file_id=file.id,
            endpoint=self._endpoint,
            completion_window="24h",
            metadata={"llmconf": token},
        )
        return str(batch.id)

    def find(self, token: str, size: int, since: float) -> list[str]:
        recent = takewhile(lambda batch: batch.created_at >= since, self.client.batches.list(limit=100))
        return [batch.id for batch in recent if dig(batch.metadata, "llmconf") == token]

    def ending(self, batch_id: str) -> BatchEnd | None:
        batch = self.client.batches.retrieve(batch_id)
        if batch.status == "failed":
            errors = (batch.errors and batch.errors.data) or []
            why = "; ".join(dict.fromkeys(error.message or error.code or "" for error in errors[:3]))
            return BatchEnd(why or "no reason given", any(e.code == "token_limit_exceeded" for e in errors))
        if batch.status == "cancelled":
            return BatchEnd(unanswered=CANCELLED)
        return BatchEnd() if batch.status in ("completed", "expired") else None

    def results(self, batch_id: str) -> Iterator[BatchResult]:
        batch = self.client.batches.retrieve(batch_id)
        for file_id in filter(None, (batch.output_file_id, batch.error_file_id)):
            with self.client.files.with_streaming_response.content(file_id) as response:
                for line in _lines(response.iter_bytes()):
                    found = json.loads(line)
                    status = dig(found, "response", "status_code")
                    body = dig(found, "response", "body") if status else found
                    status = status or _UNRUN.get(dig(found, "error", "code"), 500)
                    yield BatchResult(found["custom_id"], status, body)

    def clean_up(self, batch_id: str) -> None:
        batch = self.once.batches.retrieve(batch_id)
        for file_id in filter(None, (batch.input_file_id, batch.output_file_id, batch.error_file_id)):
            self.once.files.delete(file_id)


def _lines(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """The SDK's `iter_lines` also splits at U+2028 and the like, which a reply may hold."""
    rest = b""
    for chunk in chunks:
        *whole, rest = (rest + chunk).split(b"\n")
        yield from filter(bytes.strip, whole)
    yield from filter(bytes.strip, [rest])
