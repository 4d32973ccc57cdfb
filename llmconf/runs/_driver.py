"""Choose how a run gets its samples: from the input, from calls made now, or through batches."""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from llmconf.runs._errors import RunStopped
from llmconf.runs._runner import Entries, Runner, RunResult

if TYPE_CHECKING:
    from llmconf.runs._budget import Budget


@dataclass(frozen=True)
class Driver:
    budget: "Budget | None" = None
    """Holds the model. None where every sample is recorded."""
    concurrency: int = 64
    abandon_batches: bool = False

    def lines(
        self, runner: Runner, entries: Callable[[], Entries], say: Callable[[str], None]
    ) -> Generator[RunResult, None, None]:
        """A line for each entry, in order. `entries` starts the input anew."""
        if self.budget is None:
            return runner.recorded(entries())
        from llmconf.runs._batch.jobs import in_flight
        from llmconf.runs._batch.rounds import Batches
        from llmconf.runs._live import Live

        source = entries()
        for name in in_flight(runner.database, runner.task, self.budget.model):
            if self.abandon_batches:
                runner.database.drop_batch(name)
            elif not self.budget.batch:
                raise RunStopped(
                    f"batch {name} of this run is not collected yet. Give --batch to wait for it, "
                    "or --abandon-batches to pay for its requests again"
                )
        if self.budget.batch:
            return Batches(runner, self.budget, say).lines(entries)
        return runner.live(source, Live(self.budget, self.concurrency))
