"""OpenAI's Responses API."""

from typing import Any

from llmconf.providers._openai_shared import OpenAIApi, response_format
from llmconf.providers.api import (
    TOOL_CALL,
    Choice,
    Json,
    Target,
    dig,
    extended,
    forced_tool,
    objects,
    omit,
    string,
)

_CALLERS_TOOLS = ("function", "custom", "namespace")
_NOT_CALLS = ("message", "reasoning", "compaction")


class Responses(OpenAIApi):
    name = "openai.responses"
    resource = ("responses",)
    prompt_keys = ("prompt", "instructions", "input")
    echoed = ("instructions", "text", "tools")
    type_keyword = "text_format"
    length_key = "max_output_tokens"
    usage_names = ("input_tokens", "output_tokens")
    logprobs_request = {"include": ["message.output_text.logprobs"]}  # noqa: RUF012

    def to_create_params(self, params: Json) -> Json:
        from openai.lib._response_resources import _make_tools

        lowered = omit(params, "text_format", "parse_as")
        if params.get("tools"):
            lowered["tools"] = _make_tools(params["tools"])
        if (kind := params.get("text_format")) is not None:
            text = params.get("text") or {}
            if "format" in text:
                raise TypeError("Cannot mix and match text.format with text_format")
            lowered["text"] = text | {"format": {"type": "json_schema"} | response_format(kind)}
        return lowered

    def extraction(self, text: str, name: str, schema: Json) -> Json:
        wanted = {"type": "json_schema", "name": name, "schema": schema, "strict": True}
        return {"input": text, "text": {"format": wanted}, "store": False}

    def target(self, params: Json) -> Target | None:
        tools = params.get("tools") or ()
        names = [tool.get("name") if tool.get("type") == "function" else None for tool in tools]
        choice = params.get("tool_choice")
        position = forced_tool(names, dig(choice, "name"), choice == "required")
        if position is not None:
            return Target(("tools", position, "parameters"), names[position], tool=True)
        if dig(params, "text", "format", "type") == "json_schema":
            return Target(("text", "format", "schema"), dig(params, "text", "format", "name"))
        return None

    def unrepeatable(self, params: Json) -> str | None:
        if params.get("conversation") or params.get("previous_response_id"):
            return "a stored conversation"
        if any(tool.get("type") not in _CALLERS_TOOLS for tool in params.get("tools") or ()):
            return "hosted tools"
        updates = ("configuration_update", "additional_tools")
        if any(item.get("type") in updates for item in objects(params.get("input"))):
            return "settings changed within the conversation"
        return None

    def add_system_prompt(self, params: Json, text: str) -> Json:
        if params.get("prompt") and not params.get("instructions"):
            # `instructions` would replace those of the stored prompt.
            given = params.get("input") or []
            items = [{"role": "user", "content": given}] if isinstance(given, str) else given
            return params | {"input": [{"role": "developer", "content": text}, *items]}
        return params | {"instructions": extended(params.get("instructions"), text)}

    def without_output_format(self, params: Json, target: Target) -> Json:
        if target.tool:
            return omit(params, "tool_choice")
        text = omit(params["text"], "format")
        return params | {"text": text} if text else omit(params, "text")

    def for_extra_sample(self, params: Json) -> Json:
        # This API keeps every response unless told not to.
        return params | {"store": False}

    def choices(self, body: Json, target: Target) -> list[Choice]:
        if not isinstance(body.get("output"), list) or body.get("status") == "failed":
            return []
        answers = [item for item in objects(body["output"]) if _is_answer(item, target)]
        parts = [part for item in answers for part in objects(item.get("content"))]
        calls = [item for item in objects(body["output"]) if item.get("type") not in _NOT_CALLS]
        own = [item for item in answers if item["type"] == "function_call"]
        failure = None
        if body.get("status") not in (None, "completed"):
            filtered = dig(body, "incomplete_details", "reason") == "content_filter"
            failure = "filtered" if filtered else "cut off"
        elif any(part.get("type") == "refusal" for part in parts):
            failure = "refused"
        # A hosted tool's call comes with its result, and the answer follows it.
        elif any(
            item.get("type") in ("function_call", "custom_tool_call") for item in calls if item not in own[:1]
        ):
            failure = TOOL_CALL
        if own:
            return [Choice(string(own[0].get("arguments")), None, failure)]
        texts = [part for part in parts if part.get("type") == "output_text"]
        logprobs = [entry for part in texts for entry in objects(part.get("logprobs"))]
        return [Choice("".join(string(part.get("text")) for part in texts), logprobs, failure)]

    def with_content(self, body: Json, position: int, target: Target, choice: Choice) -> Json:
        if not choice.text or choice.failure == TOOL_CALL:
            return body
        output = objects(body["output"])
        answer = [item for item in output if _is_answer(item, target)][-1]
        if target.tool:
            made = {"type": "function_call", "call_id": f"call_{body.get('id')}", "name": target.name}
            own = next((item for item in output if item.get("type") == "function_call"), made)
            answer = own | {"arguments": choice.text}
        else:
            part = {"type": "output_text", "text": choice.text, "annotations": []}
            answer = answer | {"content": [part | {"logprobs": choice.logprobs or []}]}
        return body | {"output": [*(item for item in output if not _is_answer(item, target)), answer]}

    def response(self, body: Json, parse: Json | None, value: Any = None) -> Any:
        import openai
        from openai.lib._parsing._responses import parse_response
        from openai.types.responses import Response

        response = Response.model_construct(**body)
        if parse is None:
            return response
        if value is None:
            kind = parse.get("parse_as", parse.get("text_format")) or openai.omit
            tools = self.to_create_params(parse).get("tools")
            return parse_response(text_format=kind, input_tools=tools, response=response)
        parsed: Any = parse_response(text_format=openai.omit, input_tools=None, response=response)
        answer = parsed.output[-1]
        if answer.type == "function_call":
            answer.parsed_arguments = value
        else:
            answer.content[0].parsed = value
        return parsed


def _is_answer(item: Json, target: Target) -> bool:
    if item.get("type") == "function_call":
        return target.tool and item.get("name") == target.name
    return item.get("type") == "message" and item.get("phase") in (None, "final_answer")
