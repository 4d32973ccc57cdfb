"""What a user attaches to a schema: how a field compares, and checks on the data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from llmconf._pipeline import digest
from llmconf._schema.equality import MATCHES
from llmconf.errors import InputError, SchemaError

CALLABLES: dict[str, Callable[..., Any]] = {}
"""The functions given to `Match` in this process, by the name that a schema's JSON holds."""


@dataclass(frozen=True)
class Match:
    """How a field's values compare: `Annotated[str, Match("alnum")]`.

    A function takes one JSON value and returns what to compare, or takes two and says if they are equal.
    """

    how: Literal["exact", "alnum"] | Callable[..., Any]

    def __post_init__(self) -> None:
        if not callable(self.how) and self.how not in MATCHES:
            raise SchemaError(f'Match takes "exact", "alnum" or a function, not {self.how!r}')

    def __get_pydantic_json_schema__(self, core_schema: Any, handler: Any) -> Any:
        # Only llmconf's own copy of the schema is marked, since an SDK sends the plain one to its provider.
        if not getattr(handler.generate_json_schema, "keeps_matches", False):
            return handler(core_schema)
        if not callable(self.how):
            return handler(core_schema) | {"x-match": self.how}
        return handler(core_schema) | {"x-match": register(self.how)}


def register(function: Callable[..., Any]) -> str:
    """Name a function, the same way in every process. Lambdas of one scope differ by their code."""
    code = getattr(function, "__code__", None)
    constants = [c for c in code.co_consts if isinstance(c, str | int | float)] if code else []
    body = digest([code.co_names, constants])[:8] if code else ""
    name = base = f"call:{getattr(function, '__qualname__', type(function).__qualname__)}:{body}"
    # Closures from one factory share their code, so they go by order of first use.
    while CALLABLES.setdefault(name, function) is not function:
        name = f"{base}+{name.removeprefix(base)}"
    return name


@dataclass(frozen=True)
class Rule:
    """A check on the extracted JSON, such as rows summing to the total.

    `check` takes the whole document's data. It returns True or False, or None where it does not apply.
    `fields` are the paths that a failure casts doubt on; "items[].price" means that cell of every row.
    """

    name: str
    fields: Sequence[str]
    check: Callable[[Any], bool | None]

    def __post_init__(self) -> None:
        if isinstance(self.fields, str):
            object.__setattr__(self, "fields", (self.fields,))
        if not self.fields or not callable(self.check):
            raise InputError(f"rule {self.name!r} needs at least one field and a function")
