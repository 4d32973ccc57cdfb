import json
import math
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

import llmconf
from llmconf._schema.paths import value_at
from llmconf._signals.token_alignment import value_spans
from tests.signals.support import NUMBER, TEXT, schema

LEAVES = (
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()
)
JSON = st.recursive(
    LEAVES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3)
)


@given(st.dictionaries(st.text(), JSON, max_size=4), st.booleans(), st.sampled_from([None, 0, 2]))
def test_each_span_holds_its_own_value(data, ascii_only, indent):
    text = json.dumps(data, ensure_ascii=ascii_only, indent=indent).encode()
    for path, (start, end) in value_spans(text, data).items():
        value = value_at(data, path)
        assert text[start:end] == b"]" if isinstance(value, list) else json.loads(text[start:end]) == value


@given(st.lists(LEAVES, min_size=3, max_size=3), st.data())
def test_however_the_bytes_are_cut_a_value_gets_the_tokens_that_overlap_it(values, data):
    parts = [json.dumps(value, ensure_ascii=False).encode() for value in values]
    text = b'{"a": %s, "b": %s, "c": %s}' % tuple(parts)
    start = len(b'{"a": %s, "b": ' % parts[0])
    cuts = sorted({0, len(text), *data.draw(st.sets(st.integers(0, len(text))))})
    tokens = [[list(text[a:b]), math.log(0.9)] for a, b in pairwise(cuts)]
    overlapping = sum(a < start + len(parts[1]) and b > start for a, b in pairwise(cuts))
    result = llmconf.score(schema(a={}, b={}, c={}), "", [{"content": text.decode(), "logprobs": tokens}])
    assert result.fields["b"].signals.token_probability == pytest.approx(0.9**overlapping, abs=1e-4)


def probability(content, tokens):
    result = llmconf.score(schema(x=NUMBER, y=TEXT), "", [{"content": content, "logprobs": tokens}])
    return result.fields["x"].signals.token_probability


def test_a_code_fence_and_an_end_token_shift_nothing():
    tokens = [["```json\n", -3], ['{"x":', 0], ["7", math.log(0.5)], ["}\n```", 0], ["<end>", -1]]
    assert probability('```json\n{"x":7}\n```', tokens) == 0.5


@pytest.mark.parametrize(
    "tokens",
    [
        [['{"x":', 0], ["8}", -1]],
        [['{"x":7}', None]],
        [['{"x":7}', float("nan")]],
        [[7, -1]],
        [["x"]],
        [None],
        [],
    ],
)
def test_tokens_that_do_not_rebuild_the_sample_measure_nothing(tokens):
    assert probability('{"x":7}', tokens) is None


def test_a_repeated_key_measures_nothing_rather_than_the_wrong_tokens():
    assert probability('{"x":1,"x":2}', [['{"x":1', 0], [',"x":2}', -2]]) is None


@pytest.mark.parametrize(("opening", "closing"), [('{"a":', "}"), ("[", "]")])
def test_a_value_that_is_scored_whole_has_the_tokens_inside_it(opening, closing):
    logprobs = [['{"x":', 0], [opening, 0], ["7", -0.693147], [closing, 0], ["}", 0]]
    recorded = {"content": "".join(token for token, _ in logprobs), "logprobs": logprobs}
    assert llmconf.score(schema(x={}), "", [recorded]).fields["x"].signals.token_probability == 0.5
