"""Test code that uses llmconf, with no key and no network."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from llmconf.testing._cassette import Cassette
    from llmconf.testing._fake import FakeProvider
    from llmconf.testing._results import make_extraction
    from llmconf.testing._script import CUT_OFF, FILTERED, REFUSED, Answer, Fault

__all__ = ["CUT_OFF", "FILTERED", "REFUSED", "Answer", "Cassette", "FakeProvider", "Fault", "make_extraction"]

# pytest imports this package in every run of every user's tests, so nothing loads until it is used.
_HOMES = {"Cassette": "_cassette", "FakeProvider": "_fake", "make_extraction": "_results"}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES.get(name, '_script')}"), name)
