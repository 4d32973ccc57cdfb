"""What a request says to a model, in no provider's format."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from llmconf._documents.original import PDF
from llmconf.errors import LlmconfError
from llmconf.providers._json import Json, string


class Untranslatable(LlmconfError):
    """The request holds something that the other model cannot be sent. The message names only its kind."""


class File(NamedTuple):
    """An image or a PDF."""

    url: str
    """A `data:` URL, or one that the provider fetches."""
    is_image: bool
    name: str | None = None
    detail: str | None = None
    """The resolution at which OpenAI's models see an image."""

    @property
    def is_inline(self) -> bool:
        return self.url.startswith("data:")


class ToolCall(NamedTuple):
    id: str
    name: str
    arguments: str
    """As JSON text."""


class ToolResult(NamedTuple):
    id: str
    text: str


class NativePart(NamedTuple):
    """A part that only its own API and server understand, such as the id of an uploaded file."""

    content: Json


Part = str | File | ToolCall | ToolResult | NativePart
Role = Literal["system", "user", "assistant"]


class Turn(NamedTuple):
    role: Role
    parts: list[Part]

    @property
    def text(self) -> str:
        return text_of(self.parts)

    @property
    def calls(self) -> list[ToolCall]:
        return [part for part in self.parts if isinstance(part, ToolCall)]

    @property
    def results(self) -> list[ToolResult]:
        return [part for part in self.parts if isinstance(part, ToolResult)]

    @property
    def content(self) -> list[str | File | NativePart]:
        """The parts besides the tools' calls and results."""
        return [part for part in self.parts if not isinstance(part, ToolCall | ToolResult)]

    @property
    def is_only_text(self) -> bool:
        return all(isinstance(part, str) for part in self.content)


class Tool(NamedTuple):
    name: str
    description: str
    parameters: Json

    @classmethod
    def of(cls, definition: Json, schema_key: str) -> "Tool":
        parameters = definition.get(schema_key) or {"type": "object", "properties": {}}
        return cls(string(definition.get("name")), string(definition.get("description")), parameters)

    def definition(self, schema_key: str) -> Json:
        described = {"description": self.description} if self.description else {}
        return {"name": self.name} | described | {schema_key: self.parameters}


@dataclass
class Conversation:
    turns: list[Turn] = field(default_factory=list)
    tools: list[Tool] = field(default_factory=list)
    _call_ids: dict[str, str] = field(default_factory=dict)

    def add(self, role: Role, parts: Iterable[Part]) -> None:
        """Add a turn, unless it is empty. Blank text is left out, since Anthropic refuses it."""
        kept = [part for part in parts if not isinstance(part, str) or part.strip()]
        if role == "system" and not all(isinstance(part, str) for part in kept):
            # Only the Responses API takes a file in a system message.
            role = "user"
        if kept:
            self.turns.append(Turn(role, kept))

    def add_call(self, call_id: Any, name: Any, arguments: str) -> None:
        """Add a tool's call to the assistant's last turn."""
        if not self.turns or self.turns[-1].role != "assistant":
            self.turns.append(Turn("assistant", []))
        self.turns[-1].parts.append(ToolCall(self._own_id(call_id), string(name), arguments))

    def add_result(self, call_id: Any, parts: list[Part]) -> None:
        """Add a tool's result beside those of the same turn. Its files follow as the user's own."""
        if not self.turns or not self.turns[-1].results:
            self.turns.append(Turn("user", []))
        self.turns[-1].parts.append(ToolResult(self._own_id(call_id), text_of(parts)))
        self.turns[-1].parts.extend(part for part in parts if not isinstance(part, str))

    def _own_id(self, call_id: Any) -> str:
        """Each provider has rules of its own for these ids. Nine letters and digits meet them all."""
        return self._call_ids.setdefault(string(call_id), f"call{len(self._call_ids):05d}")


def text_of(parts: Iterable[Part]) -> str:
    return "\n\n".join(part for part in parts if isinstance(part, str))


def as_data_url(data: str, media_type: str = PDF) -> str:
    """The APIs take a file's base64 either alone or as a `data:` URL."""
    return data if data.startswith("data:") else f"data:{media_type};base64,{data}"
