"""Anthropic's Messages API, direct or through a cloud."""

import json
import re
from functools import lru_cache
from typing import Any

from llmconf._schema import Schema, without_keywords
from llmconf.providers.api import (
    TOOL_CALL,
    Api,
    Choice,
    Json,
    Target,
    Tokens,
    count,
    dig,
    extended,
    forced_tool,
    objects,
    omit,
    put,
    string,
    walk,
)

MAX_TOKENS = 16_000
"""For `extract`. The API needs a limit, thinking counts toward it, and the SDK takes 21,333 unstreamed."""

_FAILURES = {
    "max_tokens": "cut off",
    "model_context_window_exceeded": "cut off",
    "pause_turn": "cut off",
    "refusal": "refused",
    "schema_enforcement_failed": "invalid",
}
_CACHE_MINIMUMS = {r"haiku|opus-4-[56]": 4096, r"opus-4-7": 2048, r"(opus|fable)-5": 512}
_HOSTED = ("web_", "code_execution", "tool_search", "mcp_", "advisor")


class Messages(Api):
    name = "anthropic.messages"
    sdk = "anthropic"
    resource = ("messages",)
    prompt_keys = ("system", "messages")
    type_keyword = "output_format"
    length_key = "max_tokens"

    def to_create_params(self, params: Json) -> Json:
        kind = params.get("output_format")
        if isinstance(kind, str | dict):
            raise TypeError("`output_format` must be a type; pass a schema dict in `output_config` instead")
        lowered = omit(params, "output_format")
        if kind is not None:
            wanted = {"type": "json_schema", "schema": _class_format(kind)}
            lowered["output_config"] = (params.get("output_config") or {}) | {"format": wanted}
        return lowered

    def format_for(self, schema: Schema) -> Json | None:
        return _schema_format(schema)

    def extraction(self, text: str, name: str, schema: Json) -> Json:
        return {
            "max_tokens": MAX_TOKENS,
            "messages": [{"role": "user", "content": text}],
            "output_config": {"format": {"type": "json_schema", "schema": schema}},
        }

    def target(self, params: Json) -> Target | None:
        names = [tool.get("name") if "input_schema" in tool else None for tool in params.get("tools") or ()]
        choice = params.get("tool_choice")
        position = forced_tool(names, dig(choice, "name"), dig(choice, "type") == "any")
        if position is not None:
            return Target(("tools", position, "input_schema"), names[position], tool=True)
        if dig(params, "output_config", "format", "type") == "json_schema":
            return Target(("output_config", "format", "schema"))
        return None

    def unrepeatable(self, params: Json) -> str | None:
        hosted = any(string(tool.get("type")).startswith(_HOSTED) for tool in params.get("tools") or ())
        return "hosted tools" if hosted or params.get("container") or params.get("mcp_servers") else None

    def add_system_prompt(self, params: Json, text: str) -> Json:
        return params | {"system": extended(params.get("system"), text)}

    def without_output_format(self, params: Json, target: Target) -> Json:
        if target.tool:
            return params | {"tool_choice": omit(params["tool_choice"], "name") | {"type": "auto"}}
        config = omit(params["output_config"], "format")
        return params | {"output_config": config} if config else omit(params, "output_config")

    def cached(self, params: Json, key: str) -> Json:
        marks = sum(isinstance(part, dict) and bool(part.get("cache_control")) for part in walk(params))
        content = dig(params, "messages", -1, "content")
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        last = dig(blocks, -1)
        # A request takes four marks. One on the block works on every cloud; the top-level one does not.
        if marks >= 4 or params.get("cache_control") or not isinstance(last, dict):
            return params
        marked = [*blocks[:-1], {"cache_control": {"type": "ephemeral"}} | last]
        return dict(put(params, ("messages", -1, "content"), marked))

    def cache_minimum(self, model: str) -> int:
        return next((least for name, least in _CACHE_MINIMUMS.items() if re.search(name, model)), 1024)

    def choices(self, body: Json, target: Target) -> list[Choice]:
        if not isinstance(body.get("content"), list):
            return []
        failure = _FAILURES.get(string(body.get("stop_reason")))
        calls = [block for block in objects(body["content"]) if block.get("type") == "tool_use"]
        if len(calls) == 1 and target.tool and calls[0].get("name") == target.name:
            return [Choice(json.dumps(calls[0].get("input"), ensure_ascii=False), None, failure)]
        if calls:
            return [Choice("", None, failure or TOOL_CALL)]
        blocks = objects(body["content"])
        return [
            Choice(
                "".join(string(block.get("text")) for block in blocks[_answer_start(blocks) :]), None, failure
            )
        ]

    def tokens(self, usage: Json) -> Tokens:
        read, written = count(usage, "cache_read_input_tokens"), count(usage, "cache_creation_input_tokens")
        hour = count(usage, "cache_creation", "ephemeral_1h_input_tokens")
        sent = count(usage, "input_tokens") + read + written
        return Tokens(sent, count(usage, "output_tokens"), read, written, hour)

    def with_content(self, body: Json, position: int, target: Target, choice: Choice) -> Json:
        if not choice.text or choice.failure in ("refused", TOOL_CALL):
            return body
        blocks = objects(body["content"])
        before = blocks[: _answer_start(blocks)]
        if not target.tool:
            return body | {"content": [*before, {"type": "text", "text": choice.text}]}
        try:
            arguments = json.loads(choice.text)
        except ValueError:
            return body
        made = {"type": "tool_use", "id": f"toolu_{body.get('id')}", "name": target.name}
        call = next((block for block in blocks if block.get("type") == "tool_use"), made)
        others = [block for block in before if block.get("type") != "tool_use"]
        stop_reason = body.get("stop_reason") if choice.failure else "tool_use"
        return body | {"content": [*others, call | {"input": arguments}], "stop_reason": stop_reason}

    def response(self, body: Json, parse: Json | None, value: Any = None) -> Any:
        import anthropic
        from anthropic.lib._parse._response import parse_response
        from anthropic.types import Message

        message = Message.model_construct(**body)
        if parse is None:
            return message
        kind = parse.get("output_format") if value is None else None
        parsed: Any = parse_response(output_format=kind or anthropic.not_given, response=message)
        if value is not None and parsed.content[-1].type == "text":
            parsed.content[-1].parsed_output = value
        return parsed


def _answer_start(blocks: list[Json]) -> int:
    """The answer is the text that follows any thinking and tool use."""
    return max((i + 1 for i, block in enumerate(blocks) if block.get("type") != "text"), default=0)


@lru_cache(maxsize=256)
def _class_format(kind: Any) -> Json:
    from anthropic import transform_schema
    from pydantic import TypeAdapter

    # The SDK would copy llmconf's keywords into the descriptions.
    return transform_schema(without_keywords(TypeAdapter(kind).json_schema()))


@lru_cache(maxsize=256)
def _schema_format(schema: Schema) -> Json | None:
    from anthropic import transform_schema

    # The SDK turns a free-form object into one that is always empty.
    if any(node.others or (node.kind == "any" and "object" in node.types) for node in schema.root.walk()):
        return None
    try:
        return transform_schema(without_keywords(schema.json))
    except (TypeError, ValueError):
        return None
