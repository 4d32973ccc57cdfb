"""Work out from a caller's arguments what to request and how to score it. Nothing is sent here."""

from dataclasses import dataclass, field, is_dataclass, replace
from os import PathLike
from typing import Any

from pydantic import TypeAdapter

from llmconf._client.arguments import (
    KEYWORDS,
    Arguments,
    as_json,
    split_arguments,
    with_tools_listed,
    without_omitted,
)
from llmconf._documents import Document
from llmconf._documents.original import OriginalFile, checked_file, unreadable_path
from llmconf._documents.sending import pages_to_send
from llmconf._pipeline import PipelineKey, digest
from llmconf._schema import Schema, compile_schema, without_keywords
from llmconf._scoring.job import Job, make_job
from llmconf._scoring.options import Options
from llmconf.errors import InputError, SchemaError
from llmconf.notes import Note, WarningCode
from llmconf.providers._attachments import document_attachments
from llmconf.providers._instructions import instructions
from llmconf.providers._json import Json, dig, omit, put
from llmconf.providers._pricing import Server
from llmconf.providers._prompt_digest import attachments, last_user_text, prompt_digest
from llmconf.providers._request import Request
from llmconf.providers.api import Api, Capability, Target

SEND_CHOICES = ("text", "pages")
"""What `extract` can send to the model. The first is the default."""
GivenDocument = str | Document | PathLike[str]
"""A document's text, a `Document`, or the path of a file to read."""

_DOCUMENT_NOT_IN_PROMPT = Note(
    WarningCode.DOCUMENT_NOT_IN_PROMPT,
    "the document is not in the messages word for word, so all of their text counts as the prompt;"
    " if they change from one document to the next, pass prompt_version",
)


@dataclass(frozen=True)
class Settings:
    """The options of `wrap` that shape every call."""

    defaults: Options
    """The values for the keywords that a call leaves out."""
    evidence: bool
    other_models: tuple[str, ...] = ()
    """The names in the pipeline of the models that are also asked."""


@dataclass(frozen=True)
class Plan:
    """One extraction, checked and ready to be sampled."""

    job: Job
    request: Request
    arguments: Arguments
    called_parse: bool = False
    unrepeatable: str | None = None
    """What makes it unsafe to repeat the request, which then goes out once as the caller wrote it."""
    warnings: tuple[Note, ...] = ()
    attachments: tuple[Json | OriginalFile, ...] = field(default=(), repr=False)
    """Files of the request that are still to be read as the job's document, or to be kept with it."""
    request_once_read: Request | None = field(default=None, repr=False)
    """The same request, as the pipeline that it belongs to if its attachments can be read."""
    other_models: tuple[str, ...] = ()
    """As in `Settings`. They are part of the pipeline even if they cannot be asked."""

    def pipeline(self, model: str, without: frozenset[Capability] = frozenset()) -> PipelineKey:
        alone = self.request.pipeline(model, self.job.schema_version, self.job.options.n_samples, without)
        return alone.with_other_models(self.other_models)


@dataclass(frozen=True)
class PassThrough:
    """A call that goes to the original client."""

    arguments: Json = field(repr=False)
    warning: Note | None = None
    """Why a structured call is not scored. Any other call has no warning."""


def plan_extract(
    api: Api, server: Server, settings: Settings, schema: Any, document: Any, model: str, arguments: Json
) -> Plan:
    """Plan a call of `extract`, for which llmconf writes the request. This may read a file."""
    send = arguments.get("send") or SEND_CHOICES[0]
    _check_arguments_of_extract(document, model, send)
    options = settings.defaults.updated(arguments)
    sdk_arguments = split_arguments(omit(arguments, "send"))
    reserved = sdk_arguments.params.keys() & {api.prompt_keys[-1], api.type_keyword, "n", "stream", "tools"}
    if reserved:
        raise InputError(f"extract writes the request itself, so it takes no {min(reserved)!r}")
    job = make_job(schema, _document_of_extract(document, send), options)
    # llmconf's own prompt asks the same of any model, so only the caller's words make another question.
    own_prompts = [sdk_arguments.params[key] for key in api.prompt_keys if key in sdk_arguments.params]
    job = replace(job, question=digest(as_json(own_prompts)) if own_prompts else "")
    text = job.document.text if job.document else ""
    if send == "text" and not text.strip():
        raise InputError("the document has no text")
    request = Request.for_extract(
        api,
        job.schema,
        text,
        model,
        options=sdk_arguments.params,
        evidence=settings.evidence,
        prompt_version=options.prompt_version,
        server=server,
    )
    plan = Plan(job, request, sdk_arguments, other_models=settings.other_models)
    return _sending_pages(plan, document) if send == "pages" else plan


def _check_arguments_of_extract(document: Any, model: Any, send: Any) -> None:
    if not isinstance(document, str | Document | PathLike):
        raise InputError(
            f"the document must be a string, a Path or a Document, not {type(document).__name__}"
        )
    if not model or not isinstance(model, str):
        raise InputError("name the model to use, as in model=...")
    if send not in SEND_CHOICES:
        raise InputError(f"send must be {' or '.join(map(repr, SEND_CHOICES))}, not {send!r}")


def _document_of_extract(document: GivenDocument, send: str) -> str | Document | None:
    """A file whose pages are sent is read later, while the requests are in flight."""
    if not isinstance(document, PathLike):
        return document
    if send == "pages":
        return None
    try:
        return Document.from_file(document)
    except OSError as error:
        raise unreadable_path(document, error) from None


def _sending_pages(plan: Plan, document: GivenDocument) -> Plan:
    file = checked_file(document) if isinstance(document, PathLike) else getattr(document, "file", None)
    if file is None:
        raise InputError('send="pages" needs the Path of a PDF or an image, or a Document that has its file')
    request = plan.request.with_pages(pages_to_send(file))
    job = plan.job
    if job.document and job.document.text.strip():
        return replace(plan, request=request)
    if job.options.document_id is None:
        job = replace(job, document_id=digest(file.digest))
    unread = () if job.document else (file,)
    return replace(
        plan,
        job=job,
        request=request.with_setting("text=none"),
        attachments=unread,
        request_once_read=request,
    )


def plan_call(
    api: Api, server: Server, settings: Settings, arguments: Json, called_parse: bool
) -> Plan | PassThrough:
    """Plan a call of the SDK's `create` or `parse`, for which the caller writes the request."""
    arguments = with_tools_listed(arguments)
    sdk_arguments = split_arguments(arguments)
    params = api.to_create_params(sdk_arguments.params) if called_parse else sdk_arguments.params
    target = api.target(params)
    if target is None or not _asks_for_data(params, target):
        return PassThrough(omit(arguments, *KEYWORDS))
    parse_class = api.parse_class(sdk_arguments.params) if called_parse else None
    try:
        schema = _compile_target(params, target, parse_class)
    except SchemaError as error:
        return _unscored(arguments, target, f"a schema that cannot be scored ({error})")
    if obstacle := _obstacle_to_scoring(params):
        return _unscored(arguments, target, obstacle)

    prompts = {key: as_json(params[key]) for key in api.prompt_keys if key in params}
    params = omit(params, "n") | prompts
    unrepeatable = api.unrepeatable(params)
    options, document = settings.defaults.updated(arguments), arguments.get("document")
    if unrepeatable:
        options = replace(options, n_samples=1)
    without = _left_out(settings, unrepeatable)
    request = Request(api, params, target, schema, prompt=None, server=server, without=without)
    prompt, warnings = _identify_prompt(request, options, document)
    attached = document_attachments(params.get(api.prompt_keys[-1]))
    job = _job_of_call(request, options, document, attached)
    request = replace(request, prompt=prompt)
    plan = Plan(
        job, request, sdk_arguments, called_parse, unrepeatable, warnings, other_models=settings.other_models
    )
    return _with_attachments(plan, attached) if attached else plan


def _with_attachments(plan: Plan, attached: list[Json]) -> Plan:
    """Have the attached files read as the document or, if the caller gave its text, kept as its original."""
    if document := plan.job.document:
        is_its_original = len(attached) == 1 and document.file is None
        return replace(plan, attachments=tuple(attached)) if is_its_original else plan
    request = plan.request
    prompt, _ = _identify_prompt(request, plan.job.options, "")
    if plan.job.options.prompt_version is None:
        # The digest of the messages leaves out every file, but the examples' files belong to the prompt.
        every_file = attachments([request.params.get(key) for key in request.api.prompt_keys])
        examples = [omit(part, "cache_control") for part in every_file if part not in attached]
        prompt = digest([prompt, examples])
    once_read = replace(request, prompt=prompt).with_setting("text=attachment")
    return replace(plan, attachments=tuple(attached), request_once_read=once_read)


def plan_stream(api: Api, arguments: Json) -> PassThrough:
    """Plan a call of the SDK's `stream` helper, which is never scored."""
    arguments = with_tools_listed(arguments)
    target = api.target(without_omitted(arguments))
    if target or isinstance(arguments.get(api.type_keyword), type):
        return _unscored(arguments, target, "streaming")
    return PassThrough(omit(arguments, *KEYWORDS))


def _asks_for_data(params: Json, target: Target) -> bool:
    """A forced tool that takes no arguments extracts nothing."""
    json_schema = dig(params, *target.place)
    return bool(dig(json_schema, "properties") if target.tool else json_schema)


def _compile_target(params: Json, target: Target, parse_class: Any) -> Schema:
    """Compile the caller's class if they named one, and otherwise the JSON Schema in the request."""
    output_class = parse_class
    if target.tool:
        # `openai.pydantic_function_tool` keeps its class on the tool.
        output_class = getattr(dig(params, *target.place[:-1]), "model", None)
    if output_class is None:
        return compile_schema(dig(params, *target.place))
    if hasattr(output_class, "model_json_schema") or is_dataclass(output_class):
        return compile_schema(output_class)
    return compile_schema(TypeAdapter(output_class).json_schema())


def _obstacle_to_scoring(params: Json) -> str | None:
    if params.get("stream"):
        return "streaming"
    if params.get("background"):
        return "background mode"
    if params.get("n") not in (None, 1):
        return "its own n"
    return None


def _unscored(arguments: Json, target: Target | None, obstacle: str) -> PassThrough:
    """Send a structured call once, with llmconf's keywords taken out of its arguments and its schema."""
    arguments = omit(arguments, *KEYWORDS)
    if target:
        json_schema = dig(arguments, *target.place)
        cleaned = without_keywords(json_schema)
        if cleaned != json_schema:
            arguments = put(arguments, target.place, cleaned)
    warning = Note(WarningCode.NOT_SCORED, f"a call with {obstacle} runs once, and is not scored")
    return PassThrough(arguments, warning)


def _left_out(settings: Settings, unrepeatable: str | None) -> frozenset[Capability]:
    # A request that cannot be repeated has no second try, so it holds nothing that a server might refuse.
    if unrepeatable:
        return frozenset({Capability.EVIDENCE, Capability.LOGPROBS})
    return frozenset() if settings.evidence else frozenset({Capability.EVIDENCE})


def _identify_prompt(
    request: Request, options: Options, document: Any
) -> tuple[str | None, tuple[Note, ...]]:
    """Return the prompt's version or digest, and any warning. Without a document there is no digest."""
    if options.prompt_version is not None:
        return str(options.prompt_version), ()
    if not isinstance(document, str | Document):
        return None, ()
    params = request.params
    messages = prompt_digest([params.get(key) for key in request.api.prompt_keys], _text_of(document))
    # The schema is left out, since it is a part of its own in the pipeline.
    tools = put(params, request.target.place, None).get("tools")
    added_instructions = instructions(request.schema, False, Capability.EVIDENCE not in request.without)
    warnings = () if messages.had_document else (_DOCUMENT_NOT_IN_PROMPT,)
    return digest([messages.digest, tools, added_instructions]), warnings


def _job_of_call(request: Request, options: Options, document: Any, attached: list[Json]) -> Job:
    """Take the class, the document and its id from the request, where the caller gave none."""
    if options.doc_class is None and request.target.name and "title" not in request.schema.json:
        options = replace(options, doc_class=request.target.name)
    conversation = request.params.get(request.api.prompt_keys[-1])
    if document is None and not attached and (text := last_user_text(conversation)):
        # As a `Document`, since a message that looks like a file's name must work as in the plain call.
        document = Document(text)
    if document is None and options.document_id is None:
        options = replace(options, document_id=digest(attachments(conversation) or conversation))
    job = make_job(request.schema, document, options)
    # One `prompt_version` may cover many questions about one text.
    prompts = [request.params.get(key) for key in request.api.prompt_keys]
    return replace(job, question=prompt_digest(prompts, job.document.text if job.document else "").digest)


def _text_of(document: str | Document) -> str:
    return document if isinstance(document, str) else document.text
