from unittest import mock

from hypothesis import given
from hypothesis import strategies as st

from llmconf._text import occurrences


@given(st.text("ab字𝒳", max_size=60), st.text("ab字𝒳", min_size=1, max_size=6))
def test_the_index_of_a_long_text_finds_what_a_scan_finds(text, needle):
    with mock.patch.multiple(occurrences, _LONG_TEXT=2, _SCANS_BEFORE_INDEXING=0):
        offsets = list(occurrences.Occurrences(text).of(needle))
    assert offsets == [at for at in range(len(text)) if text.startswith(needle, at)]
