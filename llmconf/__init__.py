"""A calibrated probability for every field that an LLM extracts from OCR text."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from llmconf._api import Store
    from llmconf._client import wrap
    from llmconf._documents import Document
    from llmconf._sample import Sample
    from llmconf._schema import Match, Rule
    from llmconf._scoring.recorded import score
    from llmconf.errors import InputError, LlmconfError, LlmconfWarning, NoUsableSample, StoreError
    from llmconf.result import Extraction, FieldResult

__version__ = "0.1.0"

# Names load on first use, so that `import llmconf` costs a program nothing it does not call.
_HOMES = {
    "Document": "_documents",
    "Extraction": "result",
    "FieldResult": "result",
    "InputError": "errors",
    "LlmconfError": "errors",
    "LlmconfWarning": "errors",
    "Match": "_schema",
    "NoUsableSample": "errors",
    "Rule": "_schema",
    "Sample": "_sample",
    "Store": "_api",
    "StoreError": "errors",
    "score": "_scoring.recorded",
    "wrap": "_client",
}

__all__ = [
    "Document",
    "Extraction",
    "FieldResult",
    "InputError",
    "LlmconfError",
    "LlmconfWarning",
    "Match",
    "NoUsableSample",
    "Rule",
    "Sample",
    "Store",
    "StoreError",
    "score",
    "wrap",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'llmconf' has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f"llmconf.{_HOMES[name]}"), name)
        return value

    def __dir__() -> list[str]:
        return __all__
