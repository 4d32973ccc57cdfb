"""Regular expressions that are compiled when they are first used.

A document needs few of this package's patterns, and compiling them all would slow every program's start.
"""

import re
from typing import Any, cast


class _LazyPattern:
    def __init__(self, pattern: str, flags: int) -> None:
        self.pattern = pattern
        self._flags = flags

    def __getattr__(self, name: str) -> Any:
        """This runs once for each method. Later calls go straight to the compiled pattern."""
        attribute = getattr(re.compile(self.pattern, self._flags), name)
        setattr(self, name, attribute)
        return attribute


def lazy_pattern(pattern: str, flags: int = 0) -> re.Pattern[str]:
    """Use this as `re.compile`, but call only the result's own methods.

    >>> lazy_pattern("total", re.IGNORECASE).search("Sub-TOTAL").span()
    (4, 9)
    """
    return cast(re.Pattern[str], _LazyPattern(pattern, flags))
