"""Name the models that gave a candidate."""

from llmconf._signals.context import SignalContext
from llmconf._voting.votes import Candidate


class SourceNames:
    """The sources of one document's candidates. A sample that does not name its model adds no name."""

    def __init__(self, context: SignalContext) -> None:
        self._models = [parsed.sample.model for parsed in context.tally.samples]
        self._all_models = [model for model in dict.fromkeys(self._models) if model]

    def of(self, candidate: Candidate) -> list[str]:
        if not self._all_models or len(candidate.votes) == len(self._models):
            return self._all_models.copy()
        voters = {self._models[vote.sample] for vote in candidate.votes}
        return [model for model in self._all_models if model in voters]
