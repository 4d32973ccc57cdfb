"""Conversations as requests of Anthropic's Messages API."""

import base64
import json
from os import PathLike
from typing import Any

from llmconf._documents.original import PDF, OriginalFile, checked_file
from llmconf._documents.sending import pages_to_send
from llmconf.errors import InputError
from llmconf.providers._anthropic_messages import DEFAULT_MAX_TOKENS, Messages
from llmconf.providers._json import Json, dig, objects, string
from llmconf.providers._translation.conversation import (
    Conversation,
    File,
    NativePart,
    Part,
    Tool,
    Turn,
    Untranslatable,
    as_data_url,
    text_of,
)

_NOT_CONTENT = ("thinking", "redacted_thinking", "tool_use", "tool_result")
_MEDIA_TYPES = (PDF, "image/png", "image/jpeg", "image/gif", "image/webp")
"""The files that the API takes."""


def read(params: Json) -> Conversation:
    functions = [tool for tool in params.get("tools") or () if "input_schema" in tool]
    conversation = Conversation(tools=[Tool.of(function, "input_schema") for function in functions])
    conversation.add("system", _read_content(params.get("system")))
    for message in objects(params.get("messages")):
        blocks = objects(message.get("content"))
        for result in (block for block in blocks if block.get("type") == "tool_result"):
            conversation.add_result(result.get("tool_use_id"), _read_content(result.get("content")))
        conversation.add(message.get("role", "user"), _read_content(message.get("content")))
        for call in (block for block in blocks if block.get("type") == "tool_use"):
            arguments = json.dumps(call.get("input"), ensure_ascii=False)
            conversation.add_call(call.get("id"), call.get("name"), arguments)
    return conversation


def _read_content(content: Any) -> list[Part]:
    if isinstance(content, str):
        return [content]
    blocks = [block for block in objects(content) if block.get("type") not in _NOT_CONTENT]
    return [part for block in blocks for part in _read_block(block)]


def _read_block(block: Json) -> list[Part]:
    if block.get("type") == "text":
        return [string(block.get("text"))]
    source, is_image = block.get("source"), block.get("type") == "image"
    kind, data = dig(source, "type"), dig(source, "data")
    # A document's title and context are shown to the model.
    heading: list[Part] = [block[key] for key in ("title", "context") if string(block.get(key))]
    if kind in ("text", "content"):
        return [*heading, *_read_content(data or source.get("content"))]  # type: ignore[union-attr]
    if kind == "url":
        return [*heading, File(string(dig(source, "url")), is_image)]
    if isinstance(data, PathLike):
        return [*heading, File(checked_file(data).to_data_url(), is_image)]
    if kind == "base64":
        return [*heading, File(as_data_url(string(data), string(dig(source, "media_type"))), is_image)]
    return [NativePart(block)]


def write(conversation: Conversation, forced_tool: str | None) -> Json:
    system = [turn for turn in conversation.turns if turn.role == "system"]
    others = [turn for turn in conversation.turns if turn.role != "system"]
    if system and not others:
        # OpenAI answers a system message alone, and this API needs one from the user.
        others = [system.pop()._replace(role="user")]
    params: Json = {"max_tokens": DEFAULT_MAX_TOKENS, "messages": [_message(turn) for turn in others]}
    if system:
        params["system"] = text_of(turn.text for turn in system)
    if conversation.tools:
        params["tools"] = [tool.definition("input_schema") for tool in conversation.tools]
        params["tool_choice"] = {"type": "tool", "name": forced_tool} if forced_tool else {"type": "none"}
    return params


def _message(turn: Turn) -> Json:
    if all(isinstance(part, str) for part in turn.parts):
        return {"role": turn.role, "content": turn.text}
    blocks: list[Json] = [
        {"type": "tool_result", "tool_use_id": result.id, "content": result.text} for result in turn.results
    ]
    blocks += [block for part in turn.content for block in _blocks(part)]
    for call in turn.calls:
        arguments = json.loads(call.arguments or "{}")
        blocks.append({"type": "tool_use", "id": call.id, "name": call.name, "input": arguments})
    return {"role": turn.role, "content": blocks}


def _blocks(part: str | File | NativePart) -> list[Json]:
    if isinstance(part, str):
        return [{"type": "text", "text": part}]
    if isinstance(part, NativePart):
        return [part.content]
    if not part.is_inline:
        return [
            {"type": "image" if part.is_image else "document", "source": {"type": "url", "url": part.url}}
        ]
    return [Messages().attachment(file) for file in _acceptable_files(part)]


def _acceptable_files(file: File) -> list[OriginalFile]:
    """OpenAI takes a mislabelled image, and one of four times the size that this API allows."""
    header, _, encoded = file.url.removeprefix("data:").partition(",")
    as_given = OriginalFile(base64.b64decode(encoded), header.partition(";")[0])
    if file.is_image:
        try:
            return pages_to_send(OriginalFile.from_bytes(as_given.content))
        except InputError:
            # llmconf cannot read it, as with a GIF, but the provider may.
            pass
    if as_given.media_type not in _MEDIA_TYPES:
        raise Untranslatable("a file that is neither a PDF nor an image")
    return [as_given]
