"""Record a provider's real replies to a file, and replay them offline."""

import json
import os
import re
import tempfile
import threading
from collections import Counter
from pathlib import Path
from typing import Any

import httpx2
from pydantic import BaseModel, ValidationError

from llmconf._client.transport import SAMPLE
from llmconf._pipeline import digest
from llmconf.errors import InputError
from llmconf.providers.reply import CACHE_STATUS, LITELLM_HIT
from llmconf.testing._clients import Transport
from llmconf.testing._script import Fault
from llmconf.testing._wire import fault_body

_KEPT_HEADERS = ("content-type", "x-should-retry", LITELLM_HIT, *CACHE_STATUS)
_SECRET_NAME = re.compile(r"auth|key|token|secret|cookie|sig|password", re.I)
# Providers quote a wrong key with its middle starred out.
_MASKED_KEY = re.compile(r"[\w-]{3,}\*{4,}[\w-]*")


class _Exchange(BaseModel):
    method: str
    path: str
    sample: int
    """The samples of one extraction share a body."""
    digest: str
    """Of the request's body, without keys."""
    status: int
    headers: dict[str, str]
    response: str


class Cassette(Transport):
    """With `record=True`, requests go out, through `transport` if given, and the file is replaced."""

    def __init__(self, path: str | os.PathLike[str], *, record: bool = False, transport: Any = None) -> None:
        self.path, self.record = Path(path), record
        self.misses: list[str] = []
        """The requests that had no recording."""
        self._transport = transport
        self._lock = threading.Lock()
        self._exchanges = [] if record else _load(self.path)
        self._played: Counter[tuple[str, str, int, str]] = Counter()

    def credentials(self) -> dict[str, Any]:
        # To record, the SDK reads the key from its usual variable.
        return {} if self.record else super().credentials()

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        request.read()
        if not self.record:
            return self._replay(request)
        client = httpx2.Client(transport=self._transport)
        try:
            return self._keep(request, client.send(request))
        finally:
            if self._transport is None:
                client.close()

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        await request.aread()
        if not self.record:
            return self._replay(request)
        client = httpx2.AsyncClient(transport=self._transport)
        try:
            return self._keep(request, await client.send(request))
        finally:
            if self._transport is None:
                await client.aclose()

    def _keep(self, request: httpx2.Request, response: httpx2.Response) -> httpx2.Response:
        method, path, sample, body = _key(request)
        headers = {name: response.headers[name] for name in _KEPT_HEADERS if name in response.headers}
        text = _scrubbed(
            response.text if response.is_success else _MASKED_KEY.sub("[key]", response.text), request
        )
        exchange = _Exchange(
            method=method,
            path=path,
            sample=sample,
            digest=body,
            status=response.status_code,
            headers=headers,
            response=text,
        )
        with self._lock:
            self._exchanges.append(exchange)
            self.path.parent.mkdir(parents=True, exist_ok=True)
            # A temporary file is its owner's alone, and a crash leaves the last whole one in place.
            with tempfile.NamedTemporaryFile(
                "w", encoding="utf-8", dir=self.path.parent, delete=False
            ) as file:
                file.writelines(each.model_dump_json() + "\n" for each in self._exchanges)
            Path(file.name).replace(self.path)
        # The content is already decoded.
        live = [
            (k, v) for k, v in response.headers.items() if k not in ("content-encoding", "content-length")
        ]
        return httpx2.Response(response.status_code, headers=live, content=response.content)

    def _replay(self, request: httpx2.Request) -> httpx2.Response:
        key = _key(request)
        with self._lock:
            recorded = [
                each for each in self._exchanges if (each.method, each.path, each.sample, each.digest) == key
            ]
            turn = self._played[key]
            self._played[key] += 1
        if turn >= len(recorded):
            message = f"{self.path} has no recording of this request to {key[1]}; record again"
            self.misses.append(message)
            return httpx2.Response(410, json=fault_body(Fault(410, message)))
        found = recorded[turn]
        return httpx2.Response(
            found.status, headers=found.headers | {"retry-after-ms": "0"}, content=found.response
        )


def _key(request: httpx2.Request) -> tuple[str, str, int, str]:
    try:
        body = json.loads(request.content)
    except ValueError:
        # An upload's boundary is random.
        body = None
    return request.method, _scrubbed(request.url.path, request), SAMPLE.get(), digest(body)


def _scrubbed(text: str, request: httpx2.Request) -> str:
    named = [*request.headers.items(), *request.url.params.items()]
    for secret in (value.rpartition(" ")[2] for name, value in named if _SECRET_NAME.search(name)):
        # A placeholder for a local server, such as "x", is no secret and would match anything.
        text = text.replace(secret, "[key]") if len(secret) >= 8 else text
    return text


def _load(path: Path) -> list[_Exchange]:
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except FileNotFoundError:
        raise InputError(
            f"there is no recording at {path}; make one with record=True, or pytest --llmconf-record"
        ) from None
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"{path} cannot be read as a recording ({type(error).__name__})") from None
    exchanges = []
    for number, line in enumerate(lines, 1):
        try:
            exchanges += [_Exchange.model_validate_json(line)] if line.strip() else []
        except ValidationError:
            raise InputError(f"{path}, line {number}: not a recorded reply; record again") from None
    return exchanges
