"""From a caller's arguments to what will be asked and how it is scored. Nothing is sent here."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from llmconf._documents import Document
from llmconf._pipeline import PipelineKey, digest
from llmconf._schema import Schema, compile_schema, without_keywords
from llmconf._scoring.job import Job, make_job
from llmconf._scoring.options import OPTION_NAMES, Options
from llmconf.errors import InputError, SchemaError
from llmconf.notes import Note, WarningCode
from llmconf.providers._instructions import instructions
from llmconf.providers._pricing import Server
from llmconf.providers._prompt_digest import attachments, last_user_text, prompt_digest
from llmconf.providers._request import Request
from llmconf.providers.api import Api, Json, Target, dig, omit, put

KEYWORDS = ("document", *OPTION_NAMES)
"""llmconf's own keywords of a call. None of them reaches the provider."""
_TRANSPORT = ("extra_headers", "extra_query", "timeout")


@dataclass(frozen=True)
class Settings:
    """What `wrap` was told."""

    defaults: Options
    """Values for the keywords that a call leaves out."""
    evidence: bool


@dataclass(frozen=True)
class Plan:
    job: Job
    request: Request
    transport: Json = field(default_factory=dict, repr=False)
    """Headers, query and timeout."""
    extra: frozenset[str] = frozenset()
    """The parameters that came in `extra_body`."""
    parse: Json | None = field(default=None, repr=False)
    """The caller's parameters, if they called `parse`."""
    once: str | None = None
    """Why the request goes out once, as the caller wrote it."""
    warnings: tuple[Note, ...] = ()

    def pipeline(self, model: str, without: frozenset[str] = frozenset()) -> PipelineKey:
        return self.request.pipeline(model, self.job.schema_version, self.job.options.n_samples, without)


@dataclass(frozen=True)
class PassThrough:
    arguments: Json = field(repr=False)
    why: str | None = None
    """What keeps a structured call from being scored. None for any other call."""


def plan_extract(
    api: Api, server: Server, settings: Settings, schema: Any, document: Any, model: str, arguments: Json
) -> Plan:
    if not isinstance(document, str | Document):
        raise InputError(f"the document must be a string or a Document, not {type(document).__name__}")
    text = _text(document)
    if not text.strip():
        raise InputError("the document has no text")
    if not model or not isinstance(model, str):
        raise InputError("name the model to use, as in model=...")
    options = settings.defaults.updated(arguments)
    params, extra = _body(arguments)
    if taken := params.keys() & {api.prompt_keys[-1], api.type_keyword, "n", "stream", "tools"}:
        raise InputError(f"extract writes the request itself, so it takes no {min(taken)!r}")
    job = make_job(compile_schema(schema), document, options)
    request = Request.for_extract(
        api,
        job.schema,
        text,
        model,
        options=params,
        evidence=settings.evidence,
        prompt_version=options.prompt_version,
        server=server,
    )
    return Plan(job, request, _transport(arguments), extra)


def plan_call(
    api: Api, server: Server, settings: Settings, arguments: Json, parse: bool
) -> Plan | PassThrough:
    arguments = _with_tools_listed(arguments)
    given, extra = _body(arguments)
    params = api.to_create_params(given) if parse else given
    target = api.target(params)
    if (
        target is None
        or not (wanted := dig(params, *target.place))
        or (target.tool and not dig(wanted, "properties"))
    ):
        return PassThrough(omit(arguments, *KEYWORDS))
    kind = _class(api, given, params, target) if parse or target.tool else None
    try:
        schema = _schema(kind, wanted)
        why = _unscorable(params)
    except SchemaError as error:
        why = f"a schema that cannot be scored ({error})"
    if why:
        return PassThrough(_cleaned(omit(arguments, *KEYWORDS), target), why)

    params = omit(params, "n") | {key: _plain(params[key]) for key in api.prompt_keys if key in params}
    options, document = settings.defaults.updated(arguments), arguments.get("document")
    once = api.unrepeatable(params)
    evidence = settings.evidence and not once
    prompt, warnings = _prompt(api, params, target, options, document, instructions(schema, False, evidence))
    if once:
        options = replace(options, n_samples=1)
    if "title" not in schema.json and target.name and options.doc_class is None:
        options = replace(options, doc_class=target.name)
    conversation = params.get(api.prompt_keys[-1])
    if document is None:
        document = last_user_text(conversation)
    if document is None and options.document_id is None:
        options = replace(options, document_id=digest(attachments(conversation) or conversation))
    job = make_job(schema, document, options)
    without = frozenset(["evidence"] * (not evidence) + ["logprobs"] * bool(once))
    request = Request(api, params, target, schema, prompt, server, without)
    return Plan(job, request, _transport(arguments), extra, given if parse else None, once, warnings)


def plan_stream(api: Api, arguments: Json) -> PassThrough:
    """For the SDKs' `stream` helpers."""
    arguments = omit(_with_tools_listed(arguments), *KEYWORDS)
    target = api.target(_given(arguments))
    why = "streaming" if target or isinstance(arguments.get(api.type_keyword), type) else None
    return PassThrough(_cleaned(arguments, target) if target else arguments, why)


def _with_tools_listed(arguments: Json) -> Json:
    """A generator can be read only once."""
    return arguments | {"tools": list(arguments["tools"])} if _is_lazy(arguments.get("tools")) else arguments


def _prompt(
    api: Api, params: Json, target: Target, options: Options, document: Any, wording: str
) -> tuple[str | None, tuple[Note, ...]]:
    if options.prompt_version is not None:
        return str(options.prompt_version), ()
    if not isinstance(document, str | Document):
        return None, ()
    # The schema is a part of its own in the pipeline.
    tools = put(params, target.place, None).get("tools")
    made, found = prompt_digest([params.get(key) for key in api.prompt_keys], _text(document))
    warning = Note(
        WarningCode.DOCUMENT_NOT_IN_PROMPT,
        "the document is not in the messages word for word, so they count whole as the prompt;"
        " if they change from one document to the next, pass prompt_version",
    )
    return digest([made, tools, wording]), () if found else (warning,)


def _unscorable(params: Json) -> str | None:
    if params.get("stream"):
        return "streaming"
    if params.get("background"):
        return "background mode"
    return "its own n" if params.get("n") not in (None, 1) else None


def _class(api: Api, given: Json, params: Json, target: Target) -> Any:
    """The caller's class for the answer, if they named one."""
    if target.tool:
        # `openai.pydantic_function_tool` keeps it on the tool.
        return getattr(dig(params, *target.place[:-1]), "model", None)
    kind = given.get("parse_as", given.get(api.type_keyword))
    return None if isinstance(kind, dict) else kind


def _schema(kind: Any, wanted: Json) -> Schema:
    if kind is None or hasattr(kind, "model_json_schema"):
        return compile_schema(kind or wanted)
    from pydantic import TypeAdapter

    return compile_schema(TypeAdapter(kind).json_schema())


def _cleaned(arguments: Json, target: Target) -> Json:
    schema = dig(arguments, *target.place)
    clean = without_keywords(schema)
    return arguments if clean == schema else put(arguments, target.place, clean)


def _text(document: str | Document) -> str:
    return document if isinstance(document, str) else document.text


def _given(values: Mapping[str, Any]) -> Json:
    """Without the SDKs' markers for an argument that was left out."""
    return {key: value for key, value in values.items() if type(value).__name__ not in ("Omit", "NotGiven")}


def _body(arguments: Json) -> tuple[Json, frozenset[str]]:
    extra = _given(arguments.get("extra_body") or {})
    return _given(omit(arguments, *KEYWORDS, *_TRANSPORT, "extra_body")) | extra, frozenset(extra)


def _transport(arguments: Json) -> Json:
    return _given({key: arguments[key] for key in _TRANSPORT if key in arguments})


def _is_lazy(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | list | Mapping)


def _plain(value: Any) -> Any:
    """Messages as lists and dicts. They may hold the SDK's objects from earlier replies."""
    if hasattr(value, "model_dump"):
        hidden = getattr(value, "__api_exclude__", None)
        return value.model_dump(
            mode="json", by_alias=True, exclude_unset=True, exclude=hidden, warnings=False
        )
    if isinstance(value, Mapping):
        return {key: _plain(part) for key, part in _given(value).items()}
    if isinstance(value, list) or (_is_lazy(value) and not hasattr(value, "read")):
        return [_plain(part) for part in value]
    return value
