"""Which of a value's places in the text is its own. A repeated amount belongs to its row."""

from bisect import bisect_left
from itertools import islice
from typing import NamedTuple

from llmconf._signals.context import CLOSE_MATCH
from llmconf._signals.evidence import quote_for
from llmconf._signals.grounding.search import TextMatch
from llmconf._text.index import Span, TextIndex
from llmconf._text.normalize import alnum_lower, words_of
from llmconf._voting.tally import Tally
from llmconf._voting.votes import Candidate, FieldVotes, RowVotes

_ANCHOR_CHOICES = 8
"""How many places after the previous row, and from the start of the text, are tried as a row's anchor."""

_CELL_CHOICES = 3
"""How many places on each side of its row's anchor are tried for a cell."""

_ABOVE_PENALTY, _TAKEN_PENALTY, _INSIDE_PENALTY = 0.5, 2, 0.2
"""Lines that are added to a place's distance from its row: if it is above the anchor, since rows wrap
downwards, if another cell has it, and if it is a part of the anchor's own text."""

_QUOTE_SLACK = 2
"""How many characters before its quote a value may start, as with a sign or a bracket."""

_MAX_LABELLED_CHOICES = 50
"""How many of a value's places are checked for the field's name."""

_MAX_KEY_MENTIONS = 200
"""How many matches of a key of a dict are looked at."""

_LEAD_CHARACTERS, _LEAD_WORDS = 60, 5
"""How far back the words that lead up to a place are read."""


class Locations(NamedTuple):
    spans: list[Span | None]
    """One place for each candidate. A list's runs from its first row to its last."""
    row_anchors: dict[RowVotes, Span]
    """For each row that was found, the place of its rarest value."""


def locate(index: TextIndex | None, tally: Tally, matches: list[TextMatch | None]) -> Locations:
    """Choose one place in the text for each candidate and each row."""
    locations = Locations([None] * len(matches), {})
    if index is not None:
        locator = _Locator(index, tally, matches, locations)
        for field in tally.fields:
            if field.rows:
                locator.locate_rows(field)
            elif field.keys:
                locator.locate_keys(field)
        for field in tally.fields:
            locator.locate_candidates(field)
    return locations


class _Locator:
    """Fills in the locations of one document."""

    def __init__(
        self, index: TextIndex, tally: Tally, matches: list[TextMatch | None], locations: Locations
    ) -> None:
        self.index = index
        self.samples = tally.samples
        self.matches = matches
        self.spans, self.row_anchors = locations
        self.taken: set[Span] = set()

    def locate_rows(self, field: FieldVotes) -> None:
        """Anchor each row of a list. Rows that repeat take their value's places in turn."""
        outer_anchor = self._anchor_around(field)
        position = outer_anchor[0] if outer_anchor else 0
        anchors = []
        starts: set[int] = set()
        ends: set[int] = set()
        for row in field.rows:
            if places := self._places_of_rarest_value(row):
                anchor = self.row_anchors[row] = _next_free_place(places, position, starts, ends)
                anchors.append(anchor)
                starts.add(anchor[0])
                ends.add(anchor[1])
                position = anchor[1]
        if anchors:
            self.spans[field.candidates[0].index] = (min(anchors)[0], max(anchors)[1])
            self.taken.update(anchors)

    def locate_keys(self, field: FieldVotes) -> None:
        """Anchor each key where it is printed, so that a value from the line of another stands out."""
        # In a table, the keys of a row's dict are printed once, in the heading.
        outer_anchor = self._anchor_around(field)
        for row in field.keys:
            if anchor := outer_anchor or self._place_of_key(row):
                self.row_anchors[row] = anchor

    def _place_of_key(self, row: RowVotes) -> Span | None:
        """Find the mention of a key, as a word of its own, that is nearest to its value."""
        letters, values = alnum_lower(row.key or ""), self._places_of_rarest_value(row)
        if not letters or not values:
            return None
        text, line_of = self.index.text, self.index.line_of
        mentions = [
            (start, end)
            for start, end in islice(self.index.exact(letters), _MAX_KEY_MENTIONS)
            if not text[start - 1 : start].isalnum() and not text[end : end + 1].isalnum()
        ]
        lines = {line_of(start) for start, _ in values[:_MAX_LABELLED_CHOICES]}
        return min(
            mentions, key=lambda place: min(abs(line - line_of(place[0])) for line in lines), default=None
        )

    def locate_candidates(self, field: FieldVotes) -> None:
        for candidate in field.candidates:
            match = self.matches[candidate.index]
            if not match or not match.spans:
                continue
            span = match.spans[0] if len(match.spans) == 1 else self._best_place(candidate, match.spans)
            self.spans[candidate.index] = span
            if field.row and candidate is field.candidates[0]:
                self.taken.add(span)

    def _anchor_around(self, field: FieldVotes) -> Span | None:
        return self.row_anchors.get(field.row) if field.row else None

    def _places_of_rarest_value(self, row: RowVotes) -> list[Span]:
        cell_matches = [self.matches[cell.candidates[0].index] for cell in row.cells]
        located = [match for match in cell_matches if match and match.spans]
        return min(located, key=_anchor_rank).spans if located else []

    def _best_place(self, candidate: Candidate, places: list[Span]) -> Span:
        if anchor := self._anchor_around(candidate.field):
            return self._nearest_to_row(places, anchor)
        return self._inside_quote(candidate, places) or self._after_field_name(candidate.field, places)

    def _nearest_to_row(self, places: list[Span], anchor: Span) -> Span:
        following = bisect_left(places, anchor)
        if following < len(places) and places[following] == anchor:
            return anchor
        anchor_start, anchor_end = anchor
        anchor_line = self.index.line_of(anchor_start)

        def distance(place: Span) -> tuple[float, int]:
            lines: float = self.index.line_of(place[0]) - anchor_line
            if lines < 0:
                lines = _ABOVE_PENALTY - lines
            if place in self.taken:
                lines += _TAKEN_PENALTY
            if anchor_start <= place[0] < anchor_end:
                lines += _INSIDE_PENALTY
            return lines, abs(place[0] - anchor_start)

        return min(places[max(0, following - _CELL_CHOICES) : following + _CELL_CHOICES + 1], key=distance)

    def _inside_quote(self, candidate: Candidate, places: list[Span]) -> Span | None:
        """Find the place that lies in a sample's quote, if the text has that quote exactly once."""
        for vote in candidate.votes:
            quote = quote_for(self.samples[vote.sample].sample.quotes, vote.path)
            if quote and (quoted := self._only_place_of(quote)):
                first = bisect_left(places, (quoted[0] - _QUOTE_SLACK, 0))
                if first < len(places) and places[first][0] < quoted[1]:
                    return places[first]
        return None

    def _only_place_of(self, quote: str) -> Span | None:
        letters = alnum_lower(self.index.without_markup(quote))
        if not letters:
            return None
        places = self.index.exact(letters)
        first, second = next(places, None), next(places, None)
        return None if second else first

    def _after_field_name(self, field: FieldVotes, places: list[Span]) -> Span:
        """Find the first place whose line names the field, or else the first of all."""
        name_words = set(_words_of_name(field.node.name))
        for place in places[:_MAX_LABELLED_CHOICES]:
            if not name_words.isdisjoint(words_before(self.index, place[0])):
                return place
        return places[0]


def _anchor_rank(match: TextMatch) -> tuple[bool, int, int]:
    """The best anchor is a close match, then one with few places, then a long one."""
    start, end = match.spans[0]
    return match.score < CLOSE_MATCH, len(match.spans), start - end


def _next_free_place(places: list[Span], position: int, starts: set[int], ends: set[int]) -> Span:
    first = bisect_left(places, (position, 0))
    choices = places[first : first + _ANCHOR_CHOICES] + places[:_ANCHOR_CHOICES]
    for start, end in choices:
        # Starts and ends are checked apart, since the "Tea" in another row's "Tea cake" is taken too.
        if start not in starts and end not in ends:
            return start, end
    return choices[0]


def _words_of_name(name: str) -> list[str]:
    """Split a name such as "grandTotal" or "GRAND_TOTAL" into words."""
    if not name.isupper():
        name = "".join(f" {letter}" if letter.isupper() else letter for letter in name)
    return words_of(name)


def words_before(index: TextIndex, start: int) -> list[str]:
    """Return the words that lead up to a place: on its line, or on the line above if its own has none."""
    line = index.line_of(start)
    earliest = start - _LEAD_CHARACTERS
    words = words_of(index.text[max(index.line_starts[line], earliest) : start])
    if not words and line > 0:
        words = words_of(index.text[max(index.line_starts[line - 1], earliest) : start])
    return words[-_LEAD_WORDS:]
