"""OpenAI's Batch API: a file of requests is uploaded, and files of replies and errors are downloaded."""

import json
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import Any

from llmconf.providers._json import Json, dig
from llmconf.runs._batch.api import CANCELLED, EXPIRED, PAGE_SIZE, BatchApi, BatchEnd, BatchResult

_STATUS_BY_ERROR_CODE = {"batch_expired": EXPIRED, "batch_cancelled": CANCELLED}
_ERRORS_SHOWN = 3
"""A failed batch may have an error for each of its requests."""


class OpenAIBatches(BatchApi):
    @property
    def _endpoint(self) -> str:
        return "/v1/" + "/".join(self.api.resource)

    def wrap_request(self, custom_id: str, body: Json) -> Json:
        return {"custom_id": custom_id, "method": "POST", "url": self._endpoint, "body": body}

    def submit(self, requests: Sequence[bytes], token: str) -> str:
        content = b"\n".join(requests) + b"\n"
        file = self.client.files.create(file=("requests.jsonl", content), purpose="batch")
        batch = self.client_without_retries.batches.create(
            input_file_id=file.id,
            endpoint=self._endpoint,
            completion_window="24h",
            metadata={"llmconf": token},
        )
        return str(batch.id)

    def find(self, token: str, size: int, since: float) -> list[str]:
        newest_first = self.client.batches.list(limit=PAGE_SIZE)
        recent = takewhile(lambda batch: batch.created_at >= since, newest_first)
        return [batch.id for batch in recent if dig(batch.metadata, "llmconf") == token]

    def poll(self, batch_id: str) -> BatchEnd | None:
        batch = self.client.batches.retrieve(batch_id)
        if batch.status == "failed":
            return _failed(batch)
        if batch.status == "cancelled":
            return BatchEnd(unanswered_status=CANCELLED)
        return BatchEnd() if batch.status in ("completed", "expired") else None

    def results(self, batch_id: str) -> Iterator[BatchResult]:
        batch = self.client.batches.retrieve(batch_id)
        for file_id in filter(None, (batch.output_file_id, batch.error_file_id)):
            with self.client.files.with_streaming_response.content(file_id) as response:
                for line in _split_lines(response.iter_bytes()):
                    yield _read_result(json.loads(line))

    def clean_up(self, batch_id: str) -> None:
        batch = self.client_without_retries.batches.retrieve(batch_id)
        for file_id in filter(None, (batch.input_file_id, batch.output_file_id, batch.error_file_id)):
            self.client_without_retries.files.delete(file_id)


def _failed(batch: Any) -> BatchEnd:
    errors = getattr(batch.errors, "data", None) or []
    messages = dict.fromkeys(error.message or error.code or "" for error in errors[:_ERRORS_SHOWN])
    too_large = any(error.code == "token_limit_exceeded" for error in errors)
    return BatchEnd("; ".join(messages) or "no reason given", too_large)


def _read_result(result: Json) -> BatchResult:
    if status := dig(result, "response", "status_code"):
        return BatchResult(result["custom_id"], status, dig(result, "response", "body"))
    status = _STATUS_BY_ERROR_CODE.get(dig(result, "error", "code"), 500)
    return BatchResult(result["custom_id"], status, result)


def _split_lines(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """The SDK's `iter_lines` also splits at U+2028 and the like, which a reply may hold."""
    unfinished = b""
    for chunk in chunks:
        *lines, unfinished = (unfinished + chunk).split(b"\n")
        yield from filter(bytes.strip, lines)
    if unfinished.strip():
        yield unfinished
