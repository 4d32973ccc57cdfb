"""Tell the document in a request from the prompt around it."""

import json
from collections.abc import Sequence
from typing import Any

from llmconf._pipeline import digest
from llmconf.providers.api import dig, objects, string, walk

_ATTACHMENTS = ("image", "image_url", "input_image", "file", "input_file", "document", "input_audio")
# These differ from call to call, or change the price but not the answer.
_INCIDENTAL = ("tool_call_id", "tool_use_id", "call_id", "cache_control", "prompt_cache_breakpoint")


def _is_attachment(part: Any) -> bool:
    return isinstance(part, dict) and part.get("type") in _ATTACHMENTS


def last_user_text(conversation: Any) -> str | None:
    """None where the document is not text. Words beside an image are the instruction, not the document."""
    content = conversation
    if not isinstance(conversation, str):
        users = [message for message in objects(conversation) if message.get("role") == "user"]
        # Anthropic sends a tool's result as a user's message.
        spoken = [user for user in users if dig(user, "content", -1, "type") != "tool_result"]
        content = dig(spoken, -1, "content")
    parts = objects(content)
    files = [part for part in parts if _is_attachment(part)]
    if files:
        texts = [
            string(dig(part, "source", "data")) for part in files if dig(part, "source", "type") == "text"
        ]
        return "\n".join(texts) if len(texts) == len(files) else None
    text = string(content) or "\n".join(part["text"] for part in parts if string(part.get("text")))
    return text if text.strip() else None


def attachments(conversation: Any) -> list[Any]:
    return [part for part in walk(conversation) if _is_attachment(part)]


def prompt_digest(prompt: Any, text: str) -> tuple[str, bool]:
    """A digest of the prompt without the document, and whether the document was in it."""
    forms = (text, text.strip(), json.dumps(text)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1])
    spellings = [form for form in dict.fromkeys(forms) if form.strip()]
    found: list[bool] = []
    return digest(_blanked(prompt, spellings, found)), bool(found)


def _blanked(value: Any, spellings: Sequence[str], found: list[bool]) -> Any:
    if isinstance(value, str):
        spelling = next((each for each in spellings if each in value), None)
        found += [True] * bool(spelling)
        # White space at its edges goes with the document.
        return [part.strip() for part in value.split(spelling)] if spelling else value
    if isinstance(value, list | tuple):
        found += [True for part in value if _is_attachment(part)]
        return [_blanked(part, spellings, found) for part in value if not _is_attachment(part)]
    if isinstance(value, dict):
        # The id of a call or an item is new each time. That of a stored prompt, which has no type, counts.
        kept = (key for key in value if key not in _INCIDENTAL and (key != "id" or "type" not in value))
        return {key: _blanked(value[key], spellings, found) for key in kept}
    return value
