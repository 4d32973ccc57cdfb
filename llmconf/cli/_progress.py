"""Progress, rate and spend on standard error: one changing line on a terminal, else a line now and then."""

import shutil
import sys
import time
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING

from llmconf.runs._runner import RunResult

if TYPE_CHECKING:
    from llmconf.runs._budget import Budget

_ERASE = "\r\x1b[K"


class Progress:
    def __init__(self, total: Callable[[], int | None], budget: "Budget | None") -> None:
        """`total` may read the whole input, so a short run never calls it."""
        self.done = self.failed = self.stored = 0
        self._total, self._budget = cache(total), budget
        # Results that go to the same terminal would land in the middle of the line.
        self._redraw = sys.stderr.isatty() and not sys.stdout.isatty()
        self._pause = 0.2 if self._redraw else 10.0
        self._start = self._shown = time.monotonic()

    def say(self, message: str) -> None:
        print(_ERASE * self._redraw + f"llmconf: {message}", file=sys.stderr, flush=True)

    def count(self, line: RunResult) -> None:
        self.done += 1
        self.stored += line.stored
        if line.problem:
            self.failed += 1
            self.say(line.problem)
        if time.monotonic() - self._shown > self._pause:
            status = self._status(self._total())
            if self._redraw:
                print(_ERASE + status[: shutil.get_terminal_size().columns - 1], end="", file=sys.stderr)
            else:
                print(status, file=sys.stderr)
            sys.stderr.flush()
            self._shown = time.monotonic()

    def close(self) -> None:
        if self.done or (self._budget and self._budget.requests):
            print(_ERASE * self._redraw + self._status(None), file=sys.stderr)

    def _status(self, total: int | None) -> str:
        count = f"{self.done:,} of {total:,}" if total else f"{self.done:,}"
        parts = [f"{count} document{'s' * (count != '1')}"]
        parts += [f"{self.stored:,} from the store"] * bool(self.stored)
        parts += [f"{self.failed:,} failed"] * bool(self.failed)
        parts.append(f"{self.done / max(time.monotonic() - self._start, 1e-3):,.1f}/s")
        return ", ".join([*parts, *([self._budget.summary()] if self._budget else [])])
