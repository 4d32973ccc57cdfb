"""Print the status that `fit`, `threshold` and `monitor` share."""

import shutil
import sys
import textwrap

_WIDEST = 110
_INDENT = " " * 22
"""The column at which the text after a heading starts."""


def print_wrapped(text: str) -> None:
    """Wrap long lines in a terminal. A command stays on one line, so that it can be copied."""
    if not sys.stdout.isatty():
        print(text)
        return
    width = min(shutil.get_terminal_size().columns, _WIDEST)
    for line in text.split("\n"):
        has_heading = line[len(_INDENT) - 1 : len(_INDENT)] == " " and "  " in line[2 : len(_INDENT)]
        if line.lstrip().startswith("llmconf "):
            print(line)
        else:
            print(textwrap.fill(line, width, subsequent_indent=_INDENT if has_heading else "  "))
