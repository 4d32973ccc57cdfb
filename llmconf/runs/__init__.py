"""Offline runs: many documents in, a result for each out, and no sample paid for twice."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from llmconf.runs._errors import CostLimit, RunStopped
    from llmconf.runs._iterator import Run
    from llmconf.runs._results import Estimate, RunResult
    from llmconf.runs._run import run

__all__ = ["CostLimit", "Estimate", "Run", "RunResult", "RunStopped", "run"]

# Names load on first use, so that importing this package loads neither numpy nor SQLAlchemy.
_MODULES = {
    "CostLimit": "_errors",
    "Estimate": "_results",
    "Run": "_iterator",
    "RunResult": "_results",
    "RunStopped": "_errors",
    "run": "_run",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
