"""The rows of a document's lists, seen as lines of its text."""

from bisect import bisect_left
from dataclasses import dataclass

from llmconf._signals.grounding.search import TextMatch
from llmconf._text.index import Span, TextIndex
from llmconf._voting.tally import Tally
from llmconf._voting.votes import Candidate, FieldVotes, RowVotes


@dataclass(frozen=True, slots=True)
class PrintedRows:
    """`matches` and `places` have one item for each candidate."""

    index: TextIndex
    tally: Tally
    matches: list[TextMatch | None]
    places: list[Span | None]
    anchors: dict[RowVotes, Span]

    def lists(self) -> list[FieldVotes]:
        return [field for field in self.tally.fields if field.rows]

    def mentions(self, candidate: Candidate) -> list[Span]:
        """Return all the places of a value that is present, and none for any other."""
        match = self.matches[candidate.index]
        return match.spans if match and match.score == 1 else []

    def is_on_line(self, candidate: Candidate, line: int) -> bool:
        """Tell whether one of a value's places starts on this line."""
        if not 0 <= line < len(self.index.line_starts):
            return False
        start, end = self.index.line_span(line)
        mentions = self.mentions(candidate)
        first = bisect_left(mentions, (start, 0))
        return first < len(mentions) and mentions[first][0] < end
