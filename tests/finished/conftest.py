import json

import pytest

import llmconf
from tests.store.conftest import location, postgres

__all__ = ["location", "postgres"]


@pytest.fixture
def store():
    """SQLite alone, for behaviour that no database changes."""
    with llmconf.Store(":memory:") as opened:
        yield opened


@pytest.fixture
def any_store(location):
    with llmconf.Store(location) as opened:
        yield opened


@pytest.fixture
def extract(store):
    """A function that scores one reply into `store`, and returns the extraction's id."""

    def score(schema, data, text="text", **options):
        return llmconf.score(schema, text, [json.dumps(data)], store=store, **options).id

    return score
