"""Conversations as requests of OpenAI's Responses API."""

from typing import Any

from llmconf.providers._json import Json, objects, string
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
    if params.get("prompt"):
        raise Untranslatable("a prompt that is stored with the provider")
    functions = [tool for tool in params.get("tools") or () if tool.get("type") == "function"]
    conversation = Conversation(tools=[Tool.of(function, "parameters") for function in functions])
    conversation.add("system", _read_content(params.get("instructions")))
    conversation.add("user", [string(params.get("input"))])
    for item in objects(params.get("input")):
        _read_item(item, conversation)
    return conversation


def _read_item(item: Json, conversation: Conversation) -> None:
    kind, role = item.get("type"), item.get("role")
    if kind == "function_call":
        conversation.add_call(item.get("call_id"), item.get("name"), string(item.get("arguments")))
    elif kind == "function_call_output":
        conversation.add_result(item.get("call_id"), _read_content(item.get("output")))
    elif role in ("system", "developer"):
        conversation.add("system", _read_content(item.get("content")))
    elif role in ("user", "assistant"):
        conversation.add(role, _read_content(item.get("content")))
    elif kind != "reasoning":
        raise Untranslatable("an input item that is neither a message nor a function's call or result")


def _read_content(content: Any) -> list[Part]:
    return [content] if isinstance(content, str) else [_read_part(part) for part in objects(content)]


def _read_part(part: Json) -> Part:
    if part.get("type") in ("input_text", "output_text", "refusal"):
        return string(part.get("text") or part.get("refusal"))
    if url := string(part.get("image_url")):
        return File(url, is_image=True, detail=part.get("detail"))
    if data := string(part.get("file_data")):
        return File(as_data_url(data), is_image=False, name=part.get("filename"))
    if url := string(part.get("file_url")):
        return File(url, is_image=False)
    return NativePart(part)


def write(conversation: Conversation, forced_tool: str | None) -> Json:
    # This API keeps every response unless told not to, and the caller never sees this one's id.
    params: Json = {"input": [item for turn in conversation.turns for item in _items(turn)], "store": False}
    if conversation.tools:
        # Here a function is strict by default, and few schemas are written for that.
        function = {"type": "function", "strict": False}
        params["tools"] = [function | tool.definition("parameters") for tool in conversation.tools]
        params["tool_choice"] = {"type": "function", "name": forced_tool} if forced_tool else "none"
    return params


def _items(turn: Turn) -> list[Json]:
    items: list[Json] = [
        {"type": "function_call_output", "call_id": result.id, "output": result.text}
        for result in turn.results
    ]
    if content := turn.text if turn.is_only_text else [_part(part) for part in turn.content]:
        items.append({"role": turn.role, "content": content})
    for call in turn.calls:
        items.append(
            {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments}
        )
    return items


def _part(part: str | File | NativePart) -> Json:
    if isinstance(part, str):
        return {"type": "input_text", "text": part}
    if isinstance(part, NativePart):
        return part.content
    if part.is_image:
        return {"type": "input_image", "image_url": part.url, "detail": part.detail or "auto"}
    if part.is_inline:
        return {"type": "input_file", "filename": part.name or PDF_NAME, "file_data": part.url}
    return {"type": "input_file", "file_url": part.url}
