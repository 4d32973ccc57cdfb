"""Scripted answers as each API would send them."""

import json
import uuid
from collections.abc import Sequence

from llmconf._resources import prompt
from llmconf.providers import APIS
from llmconf.providers.api import Api, Json, walk
from llmconf.testing._script import Answer, Fault, Piece


def api_at(path: str) -> Api:
    """The clouds put Anthropic's messages at paths of their own."""
    endings = {"/chat/completions": "openai.chat", "/responses": "openai.responses"}
    return APIS[next((name for end, name in endings.items() if path.endswith(end)), "anthropic.messages")]


def fault_body(fault: Fault) -> Json:
    """Both SDKs find their own fields in this."""
    kind = "invalid_request_error" if fault.status == 400 else "api_error"
    error = {"type": kind, "message": fault.message, "code": fault.code, "param": fault.param}
    return {"type": "error", "error": error | {"details": {"error_code": fault.code}}}


def reply_body(api: Api, request: Json, answers: Sequence[Answer]) -> Json:
    texts = [part for part in walk(request) if isinstance(part, str)]
    evidence = any(prompt("evidence") in text for text in texts)
    target = api.target(request)
    tool = target.name if target and target.tool else None
    samples = [(answer.ending, answer.pieces(evidence)) for answer in answers]
    sent = sum(map(len, texts)) // 4 + 1
    received = sum(len(_text(pieces)) // 4 + 1 for _, pieces in samples)
    body: Json = {"id": f"fake-{uuid.uuid4().hex}", "model": request.get("model", "fake")}
    if api.name == "openai.chat":
        choices = [{"index": i} | _choice(request, tool, *sample) for i, sample in enumerate(samples)]
        usage = {"prompt_tokens": sent, "completion_tokens": received, "total_tokens": sent + received}
        return body | {"object": "chat.completion", "created": 0, "choices": choices, "usage": usage}
    usage = {"input_tokens": sent, "output_tokens": received}
    if api.name == "openai.responses":
        return (
            body
            | _response(request, tool, *samples[0])
            | {"usage": usage | {"total_tokens": sent + received}}
        )
    return body | _message(tool, *samples[0]) | {"usage": usage}


def _text(pieces: list[Piece]) -> str:
    return "".join(text for text, _ in pieces)


def _logprobs(pieces: list[Piece]) -> list[Json]:
    return [
        {"token": text, "logprob": logprob, "bytes": list(text.encode()), "top_logprobs": []}
        for text, logprob in pieces
    ]


def _choice(request: Json, tool: str | None, ending: str, pieces: list[Piece]) -> Json:
    message: Json = {"role": "assistant", "content": None}
    if ending == "refused":
        message["refusal"] = _text(pieces)
    elif tool:
        function = {"name": tool, "arguments": _text(pieces)}
        message["tool_calls"] = [{"id": "call_fake", "type": "function", "function": function}]
    else:
        message["content"] = _text(pieces)
    logprobs = {"content": _logprobs(pieces)} if request.get("logprobs") and message["content"] else None
    reason = {"cut off": "length", "filtered": "content_filter"}.get(ending, "stop")
    return {"message": message, "logprobs": logprobs, "finish_reason": reason}


def _response(request: Json, tool: str | None, ending: str, pieces: list[Piece]) -> Json:
    asked = "message.output_text.logprobs" in (request.get("include") or ())
    part = {
        "type": "output_text",
        "text": _text(pieces),
        "annotations": [],
        "logprobs": _logprobs(pieces) * asked,
    }
    item: Json = {
        "type": "message",
        "id": "msg_fake",
        "role": "assistant",
        "status": "completed",
        "content": [part],
    }
    if ending == "refused":
        item["content"] = [{"type": "refusal", "refusal": _text(pieces)}]
    elif tool:
        item = {"type": "function_call", "call_id": "call_fake", "name": tool, "arguments": _text(pieces)}
    reason = {"cut off": "max_output_tokens", "filtered": "content_filter"}.get(ending)
    state = (
        {"status": "incomplete", "incomplete_details": {"reason": reason}}
        if reason
        else {"status": "completed"}
    )
    return {"object": "response", "created_at": 0, "output": [item]} | state


def _message(tool: str | None, ending: str, pieces: list[Piece]) -> Json:
    block: Json = {"type": "text", "text": _text(pieces)}
    reason = {"done": "end_turn", "cut off": "max_tokens"}.get(ending, "refusal")
    if tool and ending == "done" and _text(pieces).startswith("{"):
        block = {"type": "tool_use", "id": "toolu_fake", "name": tool, "input": json.loads(_text(pieces))}
        reason = "tool_use"
    return {"type": "message", "role": "assistant", "content": [block], "stop_reason": reason}
