"""Keep values that belong together, such as 1500 and "kg", from being taken from different samples.

Nothing is known of what the fields mean. If no sample gave two values side by side, the samples changed one
whenever they changed the other, and that is taken as dependence. Two values that each have a majority always
share a sample, so independent slips are still outvoted one by one.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import combinations

from llmconf._signals.feature_table import FeatureTable
from llmconf._voting.votes import SampleBits

Rank = tuple[float, ...]

RankRows = Callable[[list[int]], Rank]
"""Says how good it would be to return these rows of the feature table together."""

DisputedPaths = dict[int, list[int]]
"""The rows of the feature table for each path that has more than one candidate."""

_REPEATED_VALUES = 2
"""Paths in different rows of a list rarely split the samples alike by chance if this many values recur."""


def keep_together(
    table: FeatureTable, disputed: DisputedPaths, winners: list[int], rank: RankRows, settled: set[int]
) -> None:
    """Change `winners` so that values which may depend on each other were given together by some sample.

    A winner with a majority, or at a `settled` path, is never changed. The others move to a sample that
    agrees with those winners, or to the one that comes nearest if every sample has a slip somewhere.
    """
    if not any(_conflicts(table, winners, list(disputed))):
        return
    related = list(_related_paths(table, disputed))
    movable = {
        path: rows
        for path, rows in disputed.items()
        if path not in settled and not _has_majority(table, winners[path], rows)
    }
    costs = _costs_of_conflicts(table, related, movable, winners)

    def take_from_one_sample(paths: Iterable[int]) -> None:
        by_sample = _rows_by_sample(table, [row for path in sorted(paths) for row in movable[path]])
        # A sample that has no vote at some of the paths comes last.
        best = max(by_sample, key=lambda rows: (len(rows), -sum(costs[row] for row in rows), rank(rows)))
        for row in best:
            winners[table.path_numbers[row]] = row

    for path in movable:
        if costs[winners[path]]:
            take_from_one_sample([path])
    related_movable = [[path for path in paths if path in movable] for paths in related]
    for group in _groups_in_conflict(table, related_movable, winners):
        take_from_one_sample(group)


def keep_one_order(table: FeatureTable, disputed: DisputedPaths, winners: list[int], rank: RankRows) -> None:
    """Take a list of disputed order from one sample, unless each of its positions has a majority.

    A mix of several orders could repeat one value and lose another.
    """
    for number in table.reordered_lists:
        paths = [path for path, rows in disputed.items() if table.list_rows[rows[0]] == number]
        if all(_has_majority(table, winners[path], disputed[path]) for path in paths):
            continue
        by_sample = _rows_by_sample(table, [row for path in paths for row in disputed[path]])
        for row in max(by_sample, key=lambda rows: (len(rows), rank(rows))):
            winners[table.path_numbers[row]] = row


def _has_majority(table: FeatureTable, winner: int, rows: list[int]) -> bool:
    return 2 * table.votes[winner] > sum(table.votes[row] for row in rows)


def _costs_of_conflicts(
    table: FeatureTable, related: list[list[int]], movable: DisputedPaths, winners: list[int]
) -> Counter[int]:
    """Weigh, for each movable candidate, the majority values that no sample gave with it.

    The more votes two values have, the less likely it is mere chance that they share no sample.
    """
    costs: Counter[int] = Counter()
    for paths in related:
        majorities = {table.voters[winners[path]] for path in paths if path not in movable}
        for row in (row for path in paths for row in movable.get(path, ())):
            apart = [voters for voters in majorities if not voters & table.voters[row]]
            costs[row] += table.votes[row] * sum(voters.bit_count() for voters in apart)
    return costs


def _groups_in_conflict(
    table: FeatureTable, related: list[list[int]], winners: list[int]
) -> Iterator[frozenset[int]]:
    """Yield ever larger groups of paths, for as long as the caller's changes to `winners` leave conflicts."""
    joined = {path: frozenset({path}) for paths in related for path in paths}
    changed = True
    while changed:
        changed = False
        for paths in related:
            # Paths that are joined already can conflict only if no sample votes on them all.
            groups = ({joined[path] for path in conflict} for conflict in _conflicts(table, winners, paths))
            if to_join := next((found for found in groups if len(found) > 1), None):
                group = frozenset[int]().union(*to_join)
                joined.update(dict.fromkeys(group, group))
                changed = True
                yield group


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


def _rows_by_sample(table: FeatureTable, rows: list[int]) -> list[list[int]]:
    """Return, for each sample, those of the rows that it voted for."""
    return [[row for row in rows if table.voters[row] >> sample & 1] for sample in range(table.sample_count)]
