"""The model of a run. Its requests are those of `client.extract`, so a fit made here holds there."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from typing import Any

from llmconf._client.plan import Plan, Settings, plan_extract
from llmconf._documents import Document
from llmconf._pipeline import PipelineKey
from llmconf.errors import InputError
from llmconf.providers import LENGTH_KEYS, Api, _errors, apis_of
from llmconf.providers._pricing import Server
from llmconf.providers.api import omit
from llmconf.runs._errors import RunStopped, explain
from llmconf.runs._task import Task

_CLIENTS = {"openai": "OpenAI", "anthropic": "Anthropic"}
_NO_KEY = "no-key-was-set"


@dataclass(frozen=True)
class ModelSpec:
    name: str
    """openai:NAME or anthropic:NAME."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """Parameters of the API, such as temperature."""
    max_tokens: int | None = None
    evidence: bool = True
    api_name: str | None = None

    def __post_init__(self) -> None:
        if self.sdk not in _CLIENTS or not self.model.strip():
            raise InputError(f"--model must be openai:NAME or anthropic:NAME, not {self.name!r}")
        if taken := self.options.keys() & {"model", "n", "stream", "tools", self.api.prompt_keys[-1]}:
            raise InputError(f"llmconf writes {min(taken)!r} itself, so it cannot be an --option")

    @property
    def sdk(self) -> str:
        return self.name.partition(":")[0]

    @property
    def model(self) -> str:
        return self.name.partition(":")[2]

    @cached_property
    def api(self) -> Api:
        apis = apis_of(self.sdk)
        if self.api_name not in (None, *apis):
            raise InputError(f"--api must be {' or '.join(apis)} for {self.sdk}")
        return apis[self.api_name or next(iter(apis))]

    @cached_property
    def room(self) -> dict[str, Any]:
        """The limit on a reply's length. It is no part of a key, since a reply that fitted is the same."""
        given = {name: self.options[name] for name in LENGTH_KEYS if name in self.options}
        return given | ({self.api.length_key: self.max_tokens} if self.max_tokens else {})

    @cached_property
    def client(self) -> Any:
        """Made even without a key, which a dry run or a finished one does not need."""
        sdk = import_module(self.sdk)
        make = getattr(sdk, _CLIENTS[self.sdk])
        try:
            return make()
        except getattr(sdk, f"{_CLIENTS[self.sdk]}Error"):
            return make(api_key=_NO_KEY)

    @cached_property
    def server(self) -> Server:
        return Server.of(self.client, self.sdk)

    @property
    def _keys(self) -> list[Any]:
        found = (getattr(self.client, name, None) for name in ("api_key", "auth_token", "credentials"))
        return [key for key in found if key and key != _NO_KEY]

    def require_key(self) -> None:
        if not self._keys:
            raise RunStopped(f"there is no API key for {self.name}; set {self.sdk.upper()}_API_KEY")

    def plan(self, task: Task, document: Document, document_id: str | None) -> Plan:
        # In `extra_body`, a parameter reaches the server even if this release of the SDK does not know it.
        arguments = self.room | {"extra_body": omit(self.options, *self.room), "document_id": document_id}
        settings = Settings(task.options, self.evidence)
        return plan_extract(self.api, self.server, settings, task.schema, document, self.model, arguments)

    def blank(self, task: Task) -> Plan:
        """For what is the same in every document's plan."""
        return self.plan(task, Document("-"), None)

    def pipeline(self, task: Task) -> PipelineKey:
        """If the replies name the model as the run does, and the server refuses nothing."""
        return self.blank(task).pipeline(self.model)

    def source(self, plan: Plan) -> Any:
        """All that shapes the samples, besides the document and the schema."""
        options = omit(self.options, *self.room)
        return [self.api.name, self.server.name, self.model, plan.request.prompt, options, self.evidence]

    def explain(self, error: BaseException, text: str = "") -> str:
        said = explain(error, text, *(key for key in self._keys if isinstance(key, str)))
        return f"{said}; check {self.sdk.upper()}_API_KEY" if _errors.status(error) == 401 else said

    def stopped(self, error: BaseException, text: str = "") -> RunStopped:
        return RunStopped(f"{self.name}: {self.explain(error, text)}")
