"""The options that `run` and `replay` share, and the objects that they stand for."""

import gc
import json
import logging
import math
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

import typer

from llmconf.errors import InputError

if TYPE_CHECKING:
    from llmconf._schema import Schema
    from llmconf.runs._driver import Driver
    from llmconf.runs._estimate import Estimate
    from llmconf.runs._task import Task


def _option(name: str, metavar: str | None, text: str, panel: str, **checks: Any) -> Any:
    return typer.Option(name, metavar=metavar, help=text, rich_help_panel=panel, **checks)


ModelOption = Annotated[
    str | None, _option("--model", "PROVIDER:NAME", "openai:NAME or anthropic:NAME.", "ModelSpec")
]
SamplesOption = Annotated[str, _option("--samples", "N|auto", "Samples for each document.", "ModelSpec")]
TemperatureOption = Annotated[
    float | None, _option("--temperature", None, "Of the first sample.", "ModelSpec", min=0)
]
MaxTokensOption = Annotated[
    int | None, _option("--max-tokens", None, "The longest reply.", "ModelSpec", min=1)
]
ParametersOption = Annotated[
    list[str] | None,
    _option("--option", "NAME=VALUE", "Another parameter of the API. Repeatable.", "ModelSpec"),
]
ApiOption = Annotated[str | None, _option("--api", "chat|responses", "Which of OpenAI's APIs.", "ModelSpec")]
NoEvidenceOption = Annotated[
    bool, _option("--no-evidence", None, "Ask for no quotes or self-reported scores.", "ModelSpec")
]
PromptVersionOption = Annotated[
    str | None, _option("--prompt-version", "NAME", "Names the prompt. Each name has its own fit.", "Scoring")
]
RulesOption = Annotated[str | None, _option("--rules", "module:name", "A list of llmconf.Rule.", "Scoring")]
SignalsOption = Annotated[
    str | None, _option("--signals", "module:name", "A dict of your own signals.", "Scoring")
]
BorrowOption = Annotated[
    str | None, _option("--borrow-from", "CLASS", "Use its fit until this class has one.", "Scoring")
]
ConcurrencyOption = Annotated[
    int, _option("--concurrency", None, "Requests in flight at once.", "Spending", min=1, max=1024)
]
MaxCostOption = Annotated[
    float | None, _option("--max-cost", "DOLLARS", "Stop before spending more.", "Spending", min=0)
]
PriceOption = Annotated[
    str | None, _option("--price", "INPUT,OUTPUT", "Dollars per million tokens, if not listed.", "Spending")
]
DryRunOption = Annotated[bool, _option("--dry-run", None, "Estimate the cost, and send nothing.", "Spending")]
BatchOption = Annotated[bool, _option("--batch", None, "Use the batch API, at half the price.", "Spending")]
AbandonOption = Annotated[
    bool, _option("--abandon-batches", None, "Forget the batches that are not collected.", "Spending")
]


def task_of(given: Mapping[str, Any], schema: "Schema") -> "Task":
    """`given` holds a command's parameters by name."""
    from llmconf._schema import Rule
    from llmconf._scoring.options import DEFAULT_OPTIONS
    from llmconf.cli._loading import code_version, load_object
    from llmconf.runs._task import Task

    samples = given["samples"]
    if samples != "auto" and not (samples.isdecimal() and int(samples)):
        raise InputError(f"--samples must be a whole number from 1, or auto, not {samples!r}")
    rules = load_object(given["rules"]) if given["rules"] else ()
    keywords = {
        **given,
        "n_samples": samples if samples == "auto" else int(samples),
        "rules": [rules] if isinstance(rules, Rule) else rules,
        "signals": load_object(given["signals"]) if given["signals"] else None,
    }
    code = code_version(given["schema"], given["rules"], given["signals"])
    return Task(schema, DEFAULT_OPTIONS.updated(keywords), code)


def driver_of(given: Mapping[str, Any]) -> "Driver":
    from llmconf.runs._driver import Driver

    if given["model"] is None:
        if given["batch"]:
            raise InputError("--batch needs --model")
        return Driver()
    from llmconf.runs._budget import Budget
    from llmconf.runs._model_spec import ModelSpec

    if not all(math.isfinite(given[name] or 0) for name in ("max_cost", "temperature")):
        raise InputError("--max-cost and --temperature take a finite number")
    options = dict(map(_parameter, given["option"] or ()))
    if given["temperature"] is not None:
        options["temperature"] = given["temperature"]
    model = ModelSpec(given["model"], options, given["max_tokens"], not given["no_evidence"], given["api"])
    budget = Budget(model, given["max_cost"], given["price"] and _rates(given["price"]), given["batch"])
    return Driver(budget, given["concurrency"], given["abandon_batches"])


def _parameter(given: str) -> tuple[str, Any]:
    name, equals, value = given.partition("=")
    if not name or not equals:
        raise InputError(f"--option takes NAME=VALUE, not {given!r}")
    try:
        return name, json.loads(value)
    except ValueError:
        return name, value


def _rates(given: str) -> tuple[float, float]:
    try:
        sent, received = map(float, given.split(","))
    except ValueError:
        sent = received = math.nan
    if not (0 <= sent < math.inf and 0 <= received < math.inf):
        raise InputError(f"--price takes two amounts, such as 2.5,10, not {given!r}")
    return sent, received


def show_estimate(found: "Estimate", as_json: bool, say: Callable[[str], None]) -> None:
    for problem in found.problems:
        say(problem)
    print(json.dumps(vars(found)) if as_json else found)
    raise typer.Exit(int(bool(found.problems)))


@contextmanager
def reporting(say: Callable[[str], None], close: Callable[[], None]) -> Iterator[None]:
    """Show each warning once as a plain line, and give a run that ends early its summary and exit code."""
    from llmconf.runs._errors import CostLimit

    said: set[str] = set()

    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        if str(message) not in said:
            said.add(str(message))
            say(str(message))

    # A failure of the store is raised, so the library need not log it too.
    logger, quiet = logging.getLogger("llmconf"), logging.NullHandler()
    logger.addHandler(quiet)
    # With many documents in flight, the collector's default pace has it walk the SDK's types again and again.
    pace = gc.get_threshold()
    gc.set_threshold(20_000)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = show
            yield
    except BrokenPipeError:
        raise
    except (CostLimit, KeyboardInterrupt) as stop:
        close()
        say(str(stop) or "interrupted. The same command goes on from here.")
        raise typer.Exit(1 if isinstance(stop, CostLimit) else 130) from None
    except Exception:
        close()
        raise
    else:
        close()
    finally:
        logger.removeHandler(quiet)
        gc.set_threshold(*pace)
