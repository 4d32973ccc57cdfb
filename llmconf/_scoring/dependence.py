"""Keep values that belong together, such as 1500 and "kg", from being taken from different samples.

Nothing is known of what the fields mean. If no sample gave two values side by side, the samples changed one
whenever they changed the other, and that is taken as dependence. Two values that each have a majority always
share a sample, so independent slips are still outvoted one by one.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from itertools import combinations

from llmconf._signals.feature_table import FeatureTable
from llmconf._voting.votes import SampleBits

RankRows = Callable[[list[int]], tuple[float, ...]]
"""Says how good it would be to return these rows of the feature table together."""

DisputedPaths = dict[int, list[int]]
"""The rows of the feature table for each path that has more than one candidate."""

_REPEATED_VALUES = 2
"""Paths in different rows of a list rarely split the samples alike by chance if this many values recur."""


def keep_together(table: FeatureTable, disputed: DisputedPaths, winners: list[int], rank: RankRows) -> None:
    """Change `winners` until any two that may depend on each other were given together by some sample."""
    if not any(_conflicts(table, winners, list(disputed))):
        return
    related = list(_related_paths(table, disputed))
    joined = {path: frozenset({path}) for path in disputed}
    changed = True
    while changed:
        changed = False
        for paths in related:
            # Paths that are joined already can conflict only if no sample votes on them all.
            groups = ({joined[path] for path in conflict} for conflict in _conflicts(table, winners, paths))
            if to_join := next((found for found in groups if len(found) > 1), None):
                group = frozenset[int]().union(*to_join)
                joined.update(dict.fromkeys(group, group))
                for row in _best_sample(table, [disputed[path] for path in sorted(group)], rank):
                    winners[table.path_numbers[row]] = row
                changed = True


def _conflicts(table: FeatureTable, winners: list[int], paths: list[int]) -> Iterator[list[int]]:
    """Yield the paths whose winners come from two sets of samples that do not overlap."""
    paths_by_voters: dict[SampleBits, list[int]] = {}
    for path in paths:
        paths_by_voters.setdefault(table.voters[winners[path]], []).append(path)
    for first, second in combinations(paths_by_voters, 2):
        if not first & second:
            yield paths_by_voters[first] + paths_by_voters[second]


def _related_paths(table: FeatureTable, disputed: DisputedPaths) -> Iterator[list[int]]:
    """Yield the sets of paths that may depend on each other.

    Those of one row of a list do, as do those outside the lists. A long table has many unrelated slips, so
    paths in different rows must split the samples in just the same way, and in a way that is no accident:
    with values that recur, or down a whole column, as when a table is given in another unit.
    """
    splits = {path: _split(table, rows) for path, rows in disputed.items()}
    fields = dict(zip(table.path_numbers, table.fields, strict=True))
    paths_in_field = Counter(fields.values())
    paths_with_split = Counter((fields[path], split) for path, split in splits.items())
    related: dict[Hashable, list[int]] = {}
    for path, split in splits.items():
        related.setdefault(table.list_rows[disputed[path][0]], []).append(path)
        is_whole_column = paths_with_split[fields[path], split] == paths_in_field[fields[path]]
        if is_whole_column or sum(voters.bit_count() > 1 for voters in split) >= _REPEATED_VALUES:
            related.setdefault(split, []).append(path)
    return (paths for paths in related.values() if len(paths) > 1)


def _split(table: FeatureTable, rows: list[int]) -> frozenset[SampleBits]:
    """Return the groups of samples that agree at a path."""
    return frozenset(table.voters[row] for row in rows if table.voters[row])


def _best_sample(table: FeatureTable, rows_by_path: list[list[int]], rank: RankRows) -> list[int]:
    """Return the best sample's candidates. One that has no vote at some of the paths comes last."""
    rows = [row for of_path in rows_by_path for row in of_path]
    by_sample = [
        [row for row in rows if table.voters[row] >> sample & 1] for sample in range(table.sample_count)
    ]
    return max(by_sample, key=lambda given: (len(given), rank(given)))
