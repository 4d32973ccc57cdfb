"""A provisional extraction enters the feed once: when it is published, or when its time has run out."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

import llmconf
from llmconf.errors import StoreError
from llmconf.store import _provisional
from llmconf.testing import fitted_store

SCHEMA = {"title": "Receipt", "properties": {"total": {"type": "number"}}}


def save(store, document_id, **changes):
    """Save a record whose field is accepted, and return its id."""
    with fitted_store() as other:
        result = llmconf.score(
            SCHEMA, "Total 27.80", ['{"total": 27.8}'] * 3, store=other, document_id=document_id
        )
        store._database.save(replace(other.get(result.id), **changes))
    return result.id


def finished(store, after=None):
    return [final.document_id for final in store.finished(after)]


@pytest.fixture
def no_time_for_checks(monkeypatch):
    monkeypatch.setattr(_provisional, "LONGEST_SECONDS", 0)


def test_a_cursor_neither_waits_for_a_provisional_extraction_nor_skips_it(any_store):
    provisional = save(any_store, "provisional", is_provisional=True)
    save(any_store, "later")
    (later,) = any_store.finished()
    any_store._database.publish([provisional])
    assert (later.document_id, finished(any_store, later.cursor)) == ("later", ["provisional"])


def test_more_extractions_are_published_than_fit_in_a_statement(any_store, monkeypatch):
    monkeypatch.setattr(_provisional, "_IDS_IN_A_STATEMENT", 2)
    any_store._database.publish([save(any_store, name, is_provisional=True) for name in "abcde"])
    assert finished(any_store) == list("abcde")


@pytest.mark.usefixtures("no_time_for_checks")
def test_a_reader_publishes_what_is_overdue_and_the_caller_then_changes_nothing(any_store):
    provisional = save(any_store, "provisional", is_provisional=True)
    (final,) = any_store.finished()
    any_store._database.publish([provisional])
    assert (final.id, finished(any_store, final.cursor)) == (provisional, [])


@pytest.mark.usefixtures("no_time_for_checks")
def test_readers_that_publish_at_the_same_time_add_each_once(any_store, location, caplog):
    for name in "abcdef":
        save(any_store, name, is_provisional=True)

    def read(_):
        with llmconf.Store(location) as reader:
            return finished(reader)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(read, range(4)))
    assert (sorted(finished(any_store)), caplog.text) == (list("abcdef"), "")


@pytest.mark.usefixtures("no_time_for_checks")
def test_a_reader_that_cannot_write_gets_the_rest_of_the_feed(store, monkeypatch, caplog):
    def refuse():
        raise StoreError("permission denied")

    save(store, "provisional", is_provisional=True)
    save(store, "later")
    monkeypatch.setattr(store._database.connections, "write", refuse)
    assert finished(store) == ["later"]
    assert "could not be added to the feed: permission denied" in caplog.text


@pytest.mark.usefixtures("no_time_for_checks")
@pytest.mark.parametrize("is_claimed", [False, True])
def test_a_provisional_extraction_that_was_replaced_never_enters_the_feed(is_claimed, any_store):
    first = save(any_store, "a", is_provisional=True)
    if is_claimed:
        other_class = llmconf.score(
            SCHEMA, "text", ["{}"], store=any_store, document_id="a", doc_class="Note"
        )
        assert any_store._database.claims.take("tab Ann", other_class.id)
    retry = save(any_store, "a", is_retry=True)
    any_store._database.publish([first])
    assert [final.id for final in any_store.finished(doc_class="Receipt")] == [retry]


def test_an_answer_publishes_the_extraction(any_store):
    provisional = save(any_store, "a", is_provisional=True)
    any_store.record_outcome(provisional, corrected={"total": 28})
    (final,) = any_store.finished()
    any_store._database.publish([provisional])
    assert (final.data, finished(any_store, final.cursor)) == ({"total": 28}, [])
