"""How many documents a class can expect next week, from its own recent weeks."""

import math
from collections import Counter
from itertools import groupby
from typing import NamedTuple

import numpy as np

from llmconf._monitoring.automation import RECENT_DOCUMENTS
from llmconf.calibration._arrays import Floats
from llmconf.store._field_table import FieldTable

SECONDS_PER_DAY = 24 * 60 * 60
_DAYS_PER_WEEK, _WORKING_DAYS = 7, 5
_MOST_WEEKS = 4

_STILL_IN_USE = 30
"""A pipeline is no longer in use if it made none of this many newest extractions."""


class Volume(NamedTuple):
    """The fewest and the most documents that a recent week brought."""

    low: float
    high: float
    days: int
    """The whole days that it rests on. With 0, it is only the number of documents so far."""

    @property
    def relative_noise(self) -> float:
        """The standard deviation of documents that come at random, in the past days and in the next week."""
        if not (self.days and self.high):
            return 0.0
        return math.sqrt((1 + _DAYS_PER_WEEK / self.days) / self.high)

    def times(self, share: float) -> "Volume":
        return Volume(self.low * share, self.high * share, self.days)


def arrival_times(table: FieldTable) -> Floats:
    """Return when each document first came. A rerun or a replay is no new work."""
    starts = np.flatnonzero(np.diff(table.extraction, prepend=-1))
    first_extractions = np.unique(table.document[starts], return_index=True)[1]
    return table.created_at[starts[first_extractions]]


def traffic_shares(table: FieldTable) -> dict[str, float]:
    """Find the pipelines that are in use, with their shares of the newest extractions.

    Beside the latest, those are the ones that keep coming back. One that was replaced, or only tried, is not.
    """
    starts = np.flatnonzero(np.diff(table.extraction, prepend=-1))[-RECENT_DOCUMENTS:]
    pipelines = table.pipeline[starts].tolist()
    turns = Counter(version for version, _ in groupby(pipelines))
    in_use = {*pipelines[-1:], *(version for version in pipelines[-_STILL_IN_USE:] if turns[version] > 1)}
    since_all_began = pipelines[max(map(pipelines.index, in_use), default=0) :]
    counts = Counter(version for version in since_all_began if version in in_use)
    return {version: count / counts.total() for version, count in counts.items()}


def weekly_volume(arrivals: Floats, now: float) -> Volume:
    """Take the times at which documents first came.

    Today is not over, and a class's first day often holds a backlog, so neither of them counts.
    """
    today = int(now // SECONDS_PER_DAY)
    days_ago = (today - arrivals // SECONDS_PER_DAY).astype(np.int64).clip(min=0)
    most_days = _MOST_WEEKS * _DAYS_PER_WEEK
    daily = np.bincount(days_ago[days_ago <= most_days], minlength=most_days + 1)
    daily = daily[1 : days_ago.max(initial=0)]
    if weeks := len(daily) // _DAYS_PER_WEEK:
        weekly = daily[: weeks * _DAYS_PER_WEEK].reshape(weeks, _DAYS_PER_WEEK).sum(axis=1)
        return Volume(float(weekly.min()), float(weekly.max()), weeks * _DAYS_PER_WEEK)
    if not daily.any():
        return Volume(len(arrivals), len(arrivals), days=0)
    is_working_day = np.is_busday(np.datetime64(today, "D") - np.arange(1, len(daily) + 1))
    working, weekend = daily[is_working_day], daily[~is_working_day]
    in_working_days = _WORKING_DAYS * float((working if len(working) else daily).mean())
    # Until a weekend has been seen, it may bring no documents or as many as other days.
    weekend_day = (float(weekend.mean()),) * 2 if len(weekend) else (0.0, float(daily.mean()))
    low, high = (in_working_days + (_DAYS_PER_WEEK - _WORKING_DAYS) * count for count in weekend_day)
    return Volume(low, high, len(daily))
