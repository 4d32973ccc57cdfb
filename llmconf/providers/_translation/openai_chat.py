"""Conversations as requests of OpenAI's chat completions."""

from typing import Any

from llmconf.providers._json import Json, dig, objects, string
from llmconf.providers._openai_shared import PDF_NAME
from llmconf.providers._translation.conversation import (
    Conversation,
    File,
    NativePart,
    Part,
    Tool,
    Turn,
    Untranslatable,
    as_data_url,
)


def read(params: Json) -> Conversation:
    functions = objects([dig(tool, "function") for tool in params.get("tools") or ()])
    conversation = Conversation(tools=[Tool.of(function, "parameters") for function in functions])
    for message in objects(params.get("messages")):
        _read_message(message, conversation)
    return conversation


def _read_message(message: Json, conversation: Conversation) -> None:
    role, parts = message.get("role"), _read_content(message.get("content"))
    if role in ("system", "developer"):
        conversation.add("system", parts)
    elif role == "tool":
        conversation.add_result(message.get("tool_call_id"), parts)
    elif role in ("user", "assistant") and not message.get("function_call"):
        conversation.add(role, parts)
    else:
        raise Untranslatable("a message of a kind that the other APIs do not have")
    for call in objects(message.get("tool_calls")):
        if "function" not in call:
            raise Untranslatable("a call of a tool that is not a function")
        function = call["function"]
        conversation.add_call(call.get("id"), dig(function, "name"), string(dig(function, "arguments")))


def _read_content(content: Any) -> list[Part]:
    return [content] if isinstance(content, str) else [_read_part(part) for part in objects(content)]


def _read_part(part: Json) -> Part:
    kind = part.get("type")
    if kind in ("text", "refusal"):
        return string(part.get(kind))
    if kind == "image_url":
        image = part.get("image_url")
        return File(string(image) or string(dig(image, "url")), is_image=True, detail=dig(image, "detail"))
    if data := string(dig(part, "file", "file_data")):
        return File(as_data_url(data), is_image=False, name=dig(part, "file", "filename"))
    return NativePart(part)


def write(conversation: Conversation, forced_tool: str | None) -> Json:
    params: Json = {"messages": [message for turn in conversation.turns for message in _messages(turn)]}
    if conversation.tools:
        functions = [tool.definition("parameters") for tool in conversation.tools]
        params["tools"] = [{"type": "function", "function": function} for function in functions]
        choice = {"type": "function", "function": {"name": forced_tool}}
        params["tool_choice"] = choice if forced_tool else "none"
    return params


def _messages(turn: Turn) -> list[Json]:
    messages: list[Json] = [
        {"role": "tool", "tool_call_id": result.id, "content": result.text} for result in turn.results
    ]
    # Many servers take text only as one string.
    content = turn.text if turn.is_only_text else [_part(part) for part in turn.content]
    if turn.calls:
        calls = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
            for call in turn.calls
        ]
        messages.append({"role": turn.role, "content": content or None, "tool_calls": calls})
    elif content:
        messages.append({"role": turn.role, "content": content})
    return messages


def _part(part: str | File | NativePart) -> Json:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    if isinstance(part, NativePart):
        return part.content
    if part.is_image:
        detail = {"detail": part.detail} if part.detail in ("low", "high") else {}
        return {"type": "image_url", "image_url": {"url": part.url} | detail}
    if not part.is_inline:
        raise Untranslatable("a file's URL, which chat completions do not take")
    return {"type": "file", "file": {"filename": part.name or PDF_NAME, "file_data": part.url}}
