"""A pipeline's version follows the meaning of its `Match` functions."""

import operator
import os
import re
import subprocess
import sys
from decimal import Decimal
from functools import lru_cache, partial
from typing import Annotated

import pytest
from pydantic import create_model

import llmconf


def version(function, **options):
    model = create_model("Reading", value=Annotated[float, llmconf.Match(function, **options)])
    return llmconf.score(model, "4.2", ['{"value": 4.2}']).calibration.pipeline


def within(first, second, tolerance):
    return abs(first - second) < tolerance


def callable_object(tolerance):
    class Near:
        def __init__(self):
            self.tolerance = tolerance

        def __call__(self, first, second):
            return within(first, second, self.tolerance)

    return Near()


def defined(source, **names):
    exec(source, names)
    return names["match"]


MAKERS = [
    lambda limit: lambda a, b: abs(a - b) < limit,
    lambda limit: lambda a, b, limit=limit: abs(a - b) < limit,
    lambda limit: partial(within, tolerance=Decimal(limit)),
    lambda limit: lru_cache(lambda value: value // limit),
    lambda limit: re.compile("x" * 300 + str(limit)).findall,
    lambda limit: operator.methodcaller("__round__", limit),
    callable_object,
    lambda limit: callable_object(limit).__call__,
    lambda limit: defined("def match(a): return a // LIMIT", LIMIT=limit),
    lambda limit: defined(f"def helper(a): return a // {limit}\ndef match(a): return helper(a)"),
    lambda limit: defined(f"def match(a, b): return a {'<' if limit == 1 else '>'} b"),
    lambda limit: defined(f"class Key:\n def __call__(self, a): return a // {limit}\nmatch = Key()"),
]


@pytest.mark.parametrize("make", MAKERS)
def test_the_version_changes_with_the_meaning_alone(make):
    assert version(make(1)) == version(make(1)) != version(make(2))


def test_names_layout_and_docstrings_do_not_count():
    written_out = defined('\n\ndef match(value):\n    """Round it."""\n    return round(value)')
    assert version(written_out) == version(lambda number: round(number))


def test_a_name_stands_for_the_function():
    assert version(round, name="whole") == version(int, name="whole") != version(int, name="whole 2")
    with pytest.raises(llmconf.InputError, match="only a function"):
        llmconf.Match("exact", name="whole")


def test_the_version_is_the_same_in_every_process():
    program = (
        "from llmconf._schema.function_digest import function_digest\n"
        "WORDS, thing = {'ltd', 'plc', 'inc', 'gmbh'}, object()\n"
        "print(function_digest(lambda name: thing and name in {'a', 'b', 'c'} | WORDS))"
    )
    environments = [os.environ | {"PYTHONHASHSEED": seed} for seed in "12"]
    digests = {subprocess.check_output([sys.executable, "-c", program], env=env) for env in environments}
    assert len(digests) == 1
