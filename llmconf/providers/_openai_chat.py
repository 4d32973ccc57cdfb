"""OpenAI chat completions, and the many servers that copy them."""

import json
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
    put,
    string,
)

_FAILURES = {"length": "cut off", "content_filter": "filtered", "error": "failed"}


class Chat(OpenAIApi):
    name = "openai.chat"
    resource = ("chat", "completions")
    prompt_keys = ("messages",)
    type_keyword = "response_format"
    length_key = "max_completion_tokens"
    usage_names = ("prompt_tokens", "completion_tokens")
    takes_n = True
    logprobs_request = {"logprobs": True}  # noqa: RUF012

    def to_create_params(self, params: Json) -> Json:
        from openai.lib._parsing import validate_input_tools

        validate_input_tools(params.get("tools") or ())
        kind = params.get("response_format")
        if kind is None or isinstance(kind, dict):
            return params
        return params | {"response_format": {"type": "json_schema", "json_schema": response_format(kind)}}

    def extraction(self, text: str, name: str, schema: Json) -> Json:
        wanted = {"name": name, "schema": schema, "strict": True}
        return {
            "messages": [{"role": "user", "content": text}],
            "response_format": {"type": "json_schema", "json_schema": wanted},
        }

    def target(self, params: Json) -> Target | None:
        names = [dig(tool, "function", "name") for tool in params.get("tools") or ()]
        choice = params.get("tool_choice")
        position = forced_tool(names, dig(choice, "function", "name"), choice == "required")
        if position is not None:
            return Target(("tools", position, "function", "parameters"), names[position], tool=True)
        wanted = params.get("response_format")
        if isinstance(wanted, dict) and wanted.get("type") == "json_schema":
            return Target(("response_format", "json_schema", "schema"), dig(wanted, "json_schema", "name"))
        return None

    def unrepeatable(self, params: Json) -> str | None:
        return "hosted tools" if params.get("web_search_options") is not None else None

    def add_system_prompt(self, params: Json, text: str) -> Json:
        # Many chat templates take one system message, at the start.
        if dig(params, "messages", 0, "role") in ("system", "developer"):
            place = ("messages", 0, "content")
            return dict(put(params, place, extended(dig(params, *place), text)))
        return params | {"messages": [{"role": "system", "content": text}, *params["messages"]]}

    def without_output_format(self, params: Json, target: Target) -> Json:
        return omit(params, "tool_choice" if target.tool else "response_format")

    def choices(self, body: Json, target: Target) -> list[Choice]:
        return [_choice(choice, target) for choice in objects(body.get("choices"))]

    def with_content(self, body: Json, position: int, target: Target, choice: Choice) -> Json:
        kept: Json = objects(body["choices"])[position] | {"index": 0, "logprobs": None}
        message = kept.get("message") or {"role": "assistant"}
        if target.tool and (choice.failure is None or _calls(message, target)):
            call = next(iter(_calls(message, target)), {"id": f"call_{body.get('id')}", "type": "function"})
            call = call | {"function": {"name": target.name, "arguments": choice.text}}
            message = message | {"content": None, "tool_calls": [call]}
        elif choice.text:
            message = message | {"content": choice.text}
        if choice.logprobs:
            kept["logprobs"] = {"content": choice.logprobs, "refusal": None}
        return body | {"choices": [kept | {"message": message}]}

    def response(self, body: Json, parse: Json | None, value: Any = None) -> Any:
        import openai
        from openai.lib._parsing import parse_chat_completion
        from openai.types.chat import ChatCompletion

        completion = ChatCompletion.model_construct(**body)
        if parse is None:
            return completion
        if value is None:
            return parse_chat_completion(
                response_format=parse.get("response_format", openai.omit),
                input_tools=parse.get("tools") or (),
                chat_completion=completion,
            )
        parsed: Any = parse_chat_completion(
            response_format=openai.omit, input_tools=(), chat_completion=completion
        )
        message = parsed.choices[0].message
        if message.tool_calls:
            message.tool_calls[0].function.parsed_arguments = value
        else:
            message.parsed = value
        return parsed


def _calls(message: Any, target: Target) -> list[Json]:
    calls = objects(dig(message, "tool_calls"))
    return [call for call in calls if target.tool and dig(call, "function", "name") == target.name]


def _choice(choice: Json, target: Target) -> Choice:
    message = choice.get("message")
    failure = _FAILURES.get(string(choice.get("finish_reason")))
    if dig(message, "refusal"):
        failure = failure or "refused"
    calls = _calls(message, target)
    if len(objects(dig(message, "tool_calls"))) > min(len(calls), 1):
        return Choice("", None, failure or TOOL_CALL)
    if calls:
        arguments = calls[0]["function"].get("arguments")
        return Choice(arguments if isinstance(arguments, str) else json.dumps(arguments), None, failure)
    content = dig(message, "content")
    # Some servers send parts, with the model's thinking among them.
    text = string(content) or "".join(string(part.get("text")) for part in objects(content))
    return Choice(text, dig(choice, "logprobs", "content"), failure)
