"""`llmconf replay` and `llmconf rebuild`."""

import json
from contextlib import closing
from typing import TYPE_CHECKING, Annotated, Any

import typer

from llmconf.cli import _run_options as shared
from llmconf.cli._fit import describe
from llmconf.cli._options import DEFAULT_STORE, AnyClassOption, ClassOption, JsonOption, StoreOption
from llmconf.errors import InputError

if TYPE_CHECKING:
    from llmconf.runs._compare import Comparison
    from llmconf.runs.replay import ReplayReport
    from llmconf.store._database import Database

app = typer.Typer()

_WITH_CALL = {"doc_class", "call", "limit", "concurrency", "store", "as_json"}


@app.command()
def replay(
    context: typer.Context,
    doc_class: ClassOption,
    call: Annotated[
        str | None,
        typer.Option(metavar="module:function", help="Your own wrapped call, in place of --model."),
    ] = None,
    schema: Annotated[str | None, typer.Option(help="A new schema. By default, the stored one.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Only this many of the newest documents.")] = None,
    model: shared.ModelOption = None,
    samples: shared.SamplesOption = "5",
    temperature: shared.TemperatureOption = None,
    max_tokens: shared.MaxTokensOption = None,
    option: shared.ParametersOption = None,
    api: shared.ApiOption = None,
    no_evidence: shared.NoEvidenceOption = False,
    prompt_version: shared.PromptVersionOption = None,
    rules: shared.RulesOption = None,
    signals: shared.SignalsOption = None,
    borrow_from: shared.BorrowOption = None,
    concurrency: shared.ConcurrencyOption = 64,
    max_cost: shared.MaxCostOption = None,
    price: shared.PriceOption = None,
    dry_run: shared.DryRunOption = False,
    batch: shared.BatchOption = False,
    abandon_batches: shared.AbandonOption = False,
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonOption = False,
) -> None:
    """Run a class's labelled documents through a new prompt or model, refit, and compare old with new."""
    from llmconf.store._database import Database

    if (call is None) == (model is None):
        raise InputError("give either --model, or --call module:function for a prompt of your own")
    for parameter in context.command.params if call else ():
        # Above all, a limit on cost must not be ignored.
        if parameter.name not in _WITH_CALL and context.params[str(parameter.name)] not in (
            parameter.default,
            (),
        ):
            raise InputError(
                f"{parameter.opts[0]} does not apply to --call, whose function makes the request"
            )
    with Database(store, create=False, durable=False) as database:
        report = (_through_call if call else _through_model)(database, context.params)
    print(json.dumps(report.to_dict()) if as_json else _describe(report))
    raise typer.Exit(int(bool(report.problems)))


def _through_call(database: "Database", given: dict[str, Any]) -> "ReplayReport":
    from llmconf.cli._loading import load_object
    from llmconf.cli._progress import Progress
    from llmconf.runs.replay import replay

    if not callable(call := load_object(given["call"])):
        raise InputError(f"{given['call']} is not a function")
    progress = Progress(lambda: None, None)
    options = {name: given[name] for name in ("limit", "concurrency")}
    with shared.reporting(progress.say, progress.close):
        return replay(database, given["doc_class"], call, on_line=progress.count, **options)


def _through_model(database: "Database", given: dict[str, Any]) -> "ReplayReport":
    from llmconf.cli._loading import load_schema
    from llmconf.cli._progress import Progress
    from llmconf.runs._estimate import estimate
    from llmconf.runs._runner import Runner
    from llmconf.runs.replay import Replay

    work = Replay(database, given["doc_class"], given["limit"])
    schema = load_schema(given["schema"]) if given["schema"] else database.get(work.documents[-1].id).schema
    runner, driver = Runner(database, shared.task_of(given, schema)), shared.driver_of(given)
    todo = work.lacking(driver.budget.model.pipeline(runner.task).version if driver.budget else None)
    progress = Progress(lambda: len(todo), driver.budget)
    if given["dry_run"]:
        found = estimate(runner, work.entries(todo), driver.budget)
        shared.show_estimate(found, given["as_json"], progress.say)
    with (
        shared.reporting(progress.say, progress.close),
        closing(driver.lines(runner, lambda: work.entries(todo), progress.say)) as lines,
    ):
        for document, line in zip(todo, lines, strict=True):
            work.take(document, line)
            progress.count(line)
    return work.finish()


def _describe(report: "ReplayReport") -> str:
    if report.fit is None:
        return f"None of the {report.documents:,} documents came through with a label, so nothing was fitted."
    if report.comparison is None:
        return f"{describe(report.fit)}\n\nThe pipeline has not changed, so there is nothing to compare."
    return f"{describe(report.fit)}\n\n{_table(report.comparison)}"


def _table(found: "Comparison") -> str:
    old, new = found.old, found.new
    rows = [("Accuracy", old.accuracy, new.accuracy)]
    rows += [(f"  {name}", share, new.by_field.get(name)) for name, share in old.by_field.items()]
    rows += [
        (f"{name}, held out", getattr(old, name.lower()), getattr(new, name.lower()))
        for name in ("Brier", "ECE", "AUROC")
    ]
    width = max(len(name) for name, _, _ in rows)
    return "\n".join(
        [
            f"Old ({old.pipeline.model}) and new ({new.pipeline.model}) on the same "
            f"{found.documents:,} documents. Changed: {', '.join(found.changed)}.",
            f"  {'':<{width}}{'old':>8}{'new':>8}",
            *(
                f"  {name:<{width}}" + "".join(f"{'n/a':>8}" if f is None else f"{f:8.4f}" for f in figures)
                for name, *figures in rows
            ),
            f"  Outside list rows, {found.fixed:,} fields became right and {found.broken:,} became wrong.",
        ]
    )


@app.command()
def rebuild(
    doc_class: AnyClassOption = None, store: StoreOption = DEFAULT_STORE, as_json: JsonOption = False
) -> None:
    """After an upgrade, rebuild the features from the stored samples and refit. No model is called."""
    from llmconf.store._database import Database
    from llmconf.training._rebuild import rebuild

    with Database(store, create=False, durable=False) as database:
        report = rebuild(database, doc_class)
    summary = f"{report.rebuilt:,} extractions had features from another release, and were rebuilt."
    print(json.dumps(report.to_dict()) if as_json else "\n\n".join([summary, *map(describe, report.fits)]))
