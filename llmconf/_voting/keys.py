"""Match up the keys that the samples gave for one dict."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from llmconf._schema.dict_keys import key_identities
from llmconf._schema.paths import child_path
from llmconf._voting.votes import Vote


class KeyVotes(NamedTuple):
    """One key of a dict. Both lists have an item for each sample that gave it."""

    spellings: list[str]
    votes: list[Vote]
    """The values under the key."""

    def spelling(self, fallback_sample: int | None) -> str:
        """Return the fallback sample's spelling, or else the commonest."""
        for spelling, vote in zip(self.spellings, self.votes, strict=True):
            if vote.sample == fallback_sample:
                return spelling
        return Counter(self.spellings).most_common(1)[0][0]

    def as_dicts(self) -> list[Vote]:
        """Return the votes with each value under its key, as a person should see them."""
        pairs = zip(self.spellings, self.votes, strict=True)
        return [Vote(vote.sample, vote.path, {spelling: vote.value}) for spelling, vote in pairs]


def match_keys(dict_votes: Sequence[Vote]) -> list[KeyVotes]:
    """Return the distinct keys, in the order of the earliest sample that has each."""
    dicts = [vote for vote in dict_votes if type(vote.value) is dict]
    identities = key_identities({tuple(vote.value): None for vote in dicts})
    keys: dict[Hashable, KeyVotes] = {}
    for vote in dicts:
        for spelling, value in vote.value.items():
            key = keys.setdefault(identities[spelling], KeyVotes([], []))
            key.spellings.append(spelling)
            key.votes.append(Vote(vote.sample, child_path(vote.path, spelling), value))
    return list(keys.values())
