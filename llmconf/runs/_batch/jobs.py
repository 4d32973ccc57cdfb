"""Batches in flight: each is noted in the store before it is sent, and until its replies are kept."""

import json
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import httpx2

from llmconf._pipeline import digest
from llmconf.providers import _errors
from llmconf.providers.reply import SampleRequest
from llmconf.runs._batch.anthropic_api import AnthropicBatches
from llmconf.runs._batch.api import BatchApi, BatchEnd, BatchResult
from llmconf.runs._batch.openai_api import OpenAIBatches
from llmconf.runs._budget import Budget
from llmconf.runs._document_job import DocumentJob, keep
from llmconf.runs._errors import RunStopped
from llmconf.runs._model_spec import ModelSpec
from llmconf.runs._task import Task
from llmconf.store._database import Database

MOST_REQUESTS, MOST_BYTES = 10_000, 50_000_000
"""In one batch, which is held in memory. Both providers take four times as much."""

_UNSENT = "unsent-"
_CLOCK_SKEW = 600.0
_TRIES = 5


class BatchRequest(NamedTuple):
    """What the store knows of one request. There is no text in it."""

    key: str
    document_id: str
    sample: int
    n: int
    without: list[str]
    guessed_input: int

    @property
    def ask(self) -> SampleRequest:
        return SampleRequest(self.sample, self.n, frozenset(self.without))


@dataclass
class _PendingBatch:
    token: str = field(default_factory=lambda: uuid.uuid4().hex)
    items: list[BatchRequest] = field(default_factory=list)
    lines: list[bytes] = field(default_factory=list)
    size: int = 0


def in_flight(database: Database, task: Task, model: ModelSpec) -> dict[str, dict[str, Any]]:
    """The batches that this run, or one like it, has left."""
    found = database.batches()
    run = found and _run(task, model)
    return {name: payload for name, payload in found.items() if payload["run"] == run}


def _run(task: Task, model: ModelSpec) -> str:
    return digest([task.doc_class, task.schema.digest, model.source(model.blank(task))])


class BatchJobs:
    def __init__(self, database: Database, task: Task, budget: Budget, say: Callable[[str], None]) -> None:
        self._database, self._task, self._budget, self._say = database, task, budget, say
        self._model = model = budget.model
        kind = OpenAIBatches if model.sdk == "openai" else AnthropicBatches
        self._api: BatchApi = kind(model.client, model.api)
        # Reading a reply takes the schema and the API, and nothing of the document.
        self._reader = model.blank(task).request
        self._load = _PendingBatch()
        self.queue_limit: int | None = None
        """The requests that may be in flight together, once the provider has turned a batch down."""

    def add(self, order: DocumentJob, ask: SampleRequest) -> None:
        request, load = order.plan.request, self._load
        line = self._api.line(f"{load.token}-{len(load.items)}", request.body(ask))
        load.lines.append(json.dumps(line).encode())
        load.size += len(load.lines[-1])
        document = order.ledger.keys.samples, order.plan.job.document_id
        load.items.append(
            BatchRequest(*document, ask.index, ask.n, sorted(ask.without), request.input_tokens)
        )
        if len(load.items) >= MOST_REQUESTS or load.size >= MOST_BYTES:
            self.send()

    def send(self) -> None:
        load, self._load = self._load, _PendingBatch()
        if not load.items:
            return
        self._model.require_key()
        payload: dict[str, Any] = {
            "run": _run(self._task, self._model),
            "token": load.token,
            "items": load.items,
        }
        payload |= {"at": time.time(), "room": self._model.room}
        self._database.keep_batch(_UNSENT + load.token, payload)
        for attempt in range(1, _TRIES + 1):
            try:
                made = [self._api.submit(load.lines, load.token)]
            except Exception as error:
                if not _errors.can_retry(error) or attempt == _TRIES:
                    raise
                time.sleep(_errors.retry_after(error) or attempt / 2)
                if not (made := self._find(payload)):
                    continue
            self._adopt(payload, made)
            self._say(f"sent batch {made[0]} with {len(load.items):,} requests")
            return

    def _find(self, payload: dict[str, Any]) -> list[str]:
        try:
            found = self._api.find(payload["token"], len(payload["items"]), payload["at"] - _CLOCK_SKEW)
        except Exception as error:
            if _errors.status(error) not in (404, 405, 501):
                raise
            return []
        known = self._database.batches()
        return [name for name in found if name not in known]

    def _adopt(self, payload: dict[str, Any], names: list[str]) -> None:
        for name in names:
            self._database.keep_batch(name, payload)
        self._database.drop_batch(_UNSENT + payload["token"])

    def collect(self) -> Iterator[tuple[BatchRequest, BatchResult]]:
        """Wait for every batch, and keep its replies. Gives the requests that failed."""
        for name, payload in in_flight(self._database, self._task, self._model).items():
            self._model.require_key()
            if name.startswith(_UNSENT):
                self._adopt(payload, self._find(payload))
        waiting = in_flight(self._database, self._task, self._model)
        if waiting:
            self._say(f"waiting for {len(waiting):,} batch(es). After Ctrl-C, the same command resumes.")
        pause, troubles, refusal = 0.1, 0, None
        while waiting:
            for name in list(waiting):
                try:
                    if ending := self._api.ending(name):
                        yield from self._unload(name, waiting[name], ending)
                        del waiting[name]
                        refusal = refusal or (None if ending.too_large else ending.failure)
                    troubles = 0
                except Exception as error:
                    troubles += 1
                    self._bear(error, name, troubles)
            time.sleep(pause if waiting else 0)
            pause = min(pause * 1.5, 60)
        if refusal:
            raise RunStopped(f"{self._model.name}: the batch was turned down: {refusal[:300]}")

    def _bear(self, error: Exception, name: str, troubles: int) -> None:
        """A wait of hours outlasts a bad minute of the network."""
        if _errors.status(error) == 404:
            raise RunStopped(
                f"the provider has no batch {name}. Use the key that sent it, or give --abandon-batches "
                "to pay for its requests again"
            ) from None
        broke_off = isinstance(error, httpx2.HTTPError | json.JSONDecodeError)
        if broke_off and troubles >= 2 * _TRIES:
            raise RunStopped(f"the results of batch {name} keep breaking off; run again to resume") from None
        if not (broke_off or _errors.can_retry(error)) or troubles >= 2 * _TRIES:
            raise error

    def _unload(
        self, name: str, payload: dict[str, Any], ending: BatchEnd
    ) -> list[tuple[BatchRequest, BatchResult]]:
        items = {f"{payload['token']}-{i}": BatchRequest(*item) for i, item in enumerate(payload["items"])}
        failed = []
        if ending.too_large:
            if len(items) == 1:
                self._database.drop_batch(name)
                raise RunStopped(f"{self._model.name}: the batch was turned down: {ending.failure}")
            self.queue_limit = len(items) // 2
        elif not ending.failure:
            for result in self._api.results(name):
                if (item := items.pop(result.custom_id, None)) and not self._keep(item, result, payload):
                    failed.append((item, result._replace(status=502) if result.status == 200 else result))
            failed += [
                (item, BatchResult(custom_id, ending.unanswered, None)) for custom_id, item in items.items()
            ]
            self._say(f"batch {name} has ended, and {len(failed):,} of its requests got no reply")
        self._database.drop_batch(name)
        # The files hold the documents' text, but one that is left behind is no reason to stop.
        with suppress(Exception):
            self._api.clean_up(name)
        return failed

    def _keep(self, item: BatchRequest, result: BatchResult, payload: dict[str, Any]) -> bool:
        reply = self._reader.read(result.body, item.ask, batch=True) if result.status == 200 else None
        # A run that was killed part of the way through the results has kept some already.
        if reply and all(kept.get("of") != result.custom_id for kept in self._database.replies(item.key)):
            reply = self._budget.charge(reply, item.guessed_input)
            notes = {"of": result.custom_id, "room": payload["room"]}
            keep(self._database, self._model, item.key, item.document_id, reply, **notes)
        return reply is not None
