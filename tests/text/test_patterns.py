import gc
import re

import llmconf._scoring.recorded  # noqa: F401
from llmconf._text.patterns import _LazyPattern


def test_every_lazy_pattern_compiles():
    """A mistake in a rarely used one would otherwise show only in a user's document."""
    patterns = [value for value in gc.get_objects() if type(value) is _LazyPattern]
    assert len(patterns) > 100
    assert all(isinstance(pattern.search.__self__, re.Pattern) for pattern in patterns)
