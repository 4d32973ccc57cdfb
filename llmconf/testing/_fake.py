"""A scripted provider, behind the real SDKs and the real wrapper."""

import json
import threading
from collections import deque
from typing import Any

import httpx2

from llmconf._client.transport import SAMPLE
from llmconf.providers.api import Json
from llmconf.testing._clients import Transport
from llmconf.testing._script import Answer, Fault
from llmconf.testing._wire import api_at, fault_body, reply_body


class FakeProvider(Transport):
    """Speaks chat completions, Responses and Anthropic's messages."""

    def __init__(self, *samples: Any) -> None:
        self.requests: list[Json] = []
        """The body of every request so far."""
        self._lock = threading.Lock()
        self._faults: deque[Fault | Exception] = deque()
        self.script(*samples)

    def script(self, *samples: Any) -> "FakeProvider":
        """Set what every extraction draws: its first sample, its second and so on, around again if need be.

        Each is an `Answer`, its data alone, a `Fault`, an exception for the transport to raise, an
        `httpx2.Response`, or a function from the request's body to one of those.
        """
        self._samples = samples or (Fault(410, "Nothing is scripted: call script() first."),)
        return self

    def fail(self, fault: Fault | Exception, times: int = 1) -> "FakeProvider":
        """Fail the next requests. After them the script applies again."""
        self._faults.extend([fault] * times)
        return self

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        body = json.loads(request.read() or "{}")
        with self._lock:
            self.requests.append(body)
            said: list[Any] = [self._faults.popleft()] if self._faults else []
        for index in range(0 if said else body.get("n") or 1):
            sample = self._samples[(SAMPLE.get() + index) % len(self._samples)]
            said.append(sample(body) if callable(sample) else sample)
        # The samples that `n` asks for share one request, and so its fate.
        for sample in said:
            if isinstance(sample, Exception):
                raise sample
            if isinstance(sample, httpx2.Response):
                return httpx2.Response(sample.status_code, headers=sample.headers, content=sample.content)
            if isinstance(sample, Fault):
                return httpx2.Response(sample.status, headers=dict(sample.headers), json=fault_body(sample))
        answers = [sample if isinstance(sample, Answer) else Answer(sample) for sample in said]
        return httpx2.Response(200, json=reply_body(api_at(request.url.path), body, answers))

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        await request.aread()
        return self.handle_request(request)
