"""Find a field's own name in the text. A value that follows it is likelier to be the one that was meant."""

import re
from functools import lru_cache
from typing import NamedTuple

from llmconf._signals.grounding.match import name_words
from llmconf._text.index import TextIndex

_SHORTEST_WORD = 3
_STEM_LETTERS = 5
"""Only the start of a word is compared, so that "signer" finds "signed" and "prices" finds "price"."""

_LEAD_CHARACTERS = 48
"""How far before a value its field's name is sought."""


class FieldName(NamedTuple):
    stems: tuple[str, ...]
    pattern: re.Pattern[str]
    """Matches a word that starts with any of the stems."""

    def share_in(self, index: TextIndex) -> float:
        """Return the share of the name's words that the text has anywhere."""
        return sum([stem in index.alnum_text for stem in self.stems]) / len(self.stems)

    def precedes(self, text: str, earliest: int, start: int) -> bool:
        """Say whether a word of the name is printed shortly before `start`, and not before `earliest`."""
        return self.pattern.search(text, max(earliest, start - _LEAD_CHARACTERS), start) is not None


@lru_cache(maxsize=4096)
def field_name(name: str) -> FieldName | None:
    """Prepare the search for a name. Return None if it has no word that is long enough."""
    stems = tuple(word[:_STEM_LETTERS] for word in name_words(name) if len(word) >= _SHORTEST_WORD)
    if not stems:
        return None
    return FieldName(stems, re.compile(rf"\b(?:{'|'.join(map(re.escape, stems))})", re.IGNORECASE))
