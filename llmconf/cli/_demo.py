"""`llmconf demo`."""

import json
import os
import shlex
import shutil
import sys
import textwrap
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from llmconf.cli._fit import describe
from llmconf.cli._options import JsonOption
from llmconf.errors import InputError

if TYPE_CHECKING:
    from llmconf._demo import DemoClass, DemoDocument

app = typer.Typer()

_ABOUT = (
    "This classes recordings; it needs no key and no network. The {count} invoices and receipts are "
    "synthetic: a script wrote, printed and degraded them. The rest is real: Tesseract read each one, and a "
    "very small model, SmolLM2-360M-Instruct, gave five samples of it through the wrapper."
)


@app.command()
def demo(
    # Not the shared option: LLMCONF_STORE names the user's own store.
    store: Annotated[
        str, typer.Option(help="A new SQLite file. If the name is taken, a number is added to it.")
    ] = "llmconf-demo/demo.db",
    as_json: JsonOption = False,
) -> None:
    """Score, record outcomes, fit and route on bundled recordings, with no key or network."""
    from llmconf._demo import example, recordings, run_class, unused_paths
    from llmconf.report import write_report
    from llmconf.store._database import Database

    if "://" in store or Path(store).is_dir():
        raise InputError("the demo's --store must be the name of a new SQLite file")
    path, report = unused_paths(Path(store))
    path.parent.mkdir(parents=True, exist_ok=True)
    recorded = list(recordings())
    about = _ABOUT.format(count=sum(len(documents) for _, documents in recorded))
    if not as_json:
        print(_wrapped(about), flush=True)
    classes = []
    with Database(path) as database:
        for schema, documents in recorded:
            classes.append(run_class(database, schema, documents))
            if not as_json:
                print(f"\n{_wrapped(_describe_class(classes[-1]))}", flush=True)
        write_report(database, report)
    shown, command = example(classes), f"{_program()} review --store {shlex.quote(str(path))}"
    if as_json:
        summaries = [_summary(demo_class) for demo_class in classes]
        paths = {"store": str(path), "report": str(report), "review": command}
        print(json.dumps({"about": about, "classes": summaries, "example": shown.result.to_dict()} | paths))
        return
    print(f"\n{_example(shown)}\n\nThe report is in {report}")
    needs = "" if find_spec("flask") else ", install the extra llmconf-extract[review] and run"
    print(f"To review the fields that were not accepted{needs}:\n\n  {command}")


def _describe_class(demo_class: "DemoClass") -> str:
    counts = demo_class.counts()
    return (
        f"{describe(demo_class.fit)}\n  {demo_class.threshold.message}\n"
        f"  Then {counts['documents']} new documents: {counts['wrong']} of their {counts['fields']} fields "
        f"are wrong. {counts['accepted']} fields were accepted, {counts['accepted_wrong']} of them wrong."
    )


def _summary(demo_class: "DemoClass") -> dict[str, Any]:
    return demo_class.fit.to_dict() | {
        "threshold": demo_class.threshold.to_json(),
        "new": demo_class.counts(),
    }


def _example(shown: "DemoDocument") -> str:
    text = textwrap.indent(shown.result.text or "", "  | ")
    right = "; ".join(f"{path} is {json.dumps(value)}" for path, value in shown.wrong.items())
    verdict = f"On the printed page, {right}." if right else "Every value matches the printed page."
    return f"One of the new documents, as Tesseract read it:\n\n{text}\n\n{shown.result}\n\n{verdict}"


def _wrapped(text: str) -> str:
    width = min(shutil.get_terminal_size().columns, 100)
    lines = []
    for line in text.split("\n"):
        indent = "  " if line.startswith(" ") else ""
        lines.append(textwrap.fill(line, width, subsequent_indent=indent))
    return "\n".join(lines)


def _program() -> str:
    """What starts llmconf in the user's shell, where its environment may not be active."""
    if "UV_RUN_RECURSION_DEPTH" in os.environ:
        return "uv run llmconf"
    on_path = shutil.which("llmconf")
    active = on_path and Path(on_path).resolve().parent == Path(sys.executable).parent
    return "llmconf" if active else f"{shlex.quote(sys.executable)} -m llmconf"
