"""An answer inside a capture stays out of the feed while the caller may still reject it."""

import asyncio
import threading

import pytest
from pydantic import BaseModel

import llmconf
from llmconf.errors import StoreError
from llmconf.store import _provisional
from tests.client.support import CHAT, RIGHT, TEXT, Invoice, Way, user, ways

pytestmark = pytest.mark.filterwarnings("error::llmconf.LlmconfWarning")

ASYNC_CHAT = Way("chat", is_async=True)
RETRY = [*user(TEXT), {"role": "assistant", "content": "{}"}, *user("The total is wrong.")]


class Vendor(BaseModel):
    vendor: str


@pytest.fixture
def store(llmconf_fitted_store):
    return llmconf_fitted_store


def finished(store):
    return [final.document_id for final in store.finished()]


def parse_async(client, document_id):
    return ASYNC_CHAT.start(client, "parse", response_format=Invoice, document_id=document_id)


@ways()
def test_only_the_try_that_was_kept_reaches_the_feed(way, store):
    client, _ = way.wrap(RIGHT, store=store)
    with llmconf.capture(document=TEXT):
        assert way.parse(client).extraction.decision == "accept"
        assert finished(store) == []
        kept = way.parse(client, **{way.api.prompt_keys[-1]: RETRY}).extraction
        assert finished(store) == []
    assert [final.id for final in store.finished()] == [kept.id]


def test_final_gives_the_data_inside_the_block(store):
    client, _ = CHAT.wrap(RIGHT, store=store)
    with llmconf.capture(document=TEXT):
        final = store.final(CHAT.parse(client).extraction.id)
    assert (final.data, final.complete, final.cursor) == (RIGHT, True, None)
    assert store.final(final.id).cursor is not None


def test_extract_is_finished_at_once(store):
    client, _ = CHAT.wrap(RIGHT, store=store)
    with llmconf.capture():
        CHAT.extract(client, document_id="a")
        assert finished(store) == ["a"]


def test_the_innermost_block_publishes(store):
    client, _ = CHAT.wrap(RIGHT, store=store)
    with llmconf.capture(document=TEXT):
        with llmconf.capture(document_id="a"):
            CHAT.parse(client)
        assert finished(store) == ["a"]


def test_a_loop_in_one_block_finishes_each_document_when_the_next_begins(store):
    client, _ = CHAT.wrap(RIGHT, store=store)
    seen = []
    with llmconf.capture(document=TEXT):
        for name in "abc":
            CHAT.parse(client, document_id=name)
            seen.append(finished(store))
    assert [*seen, finished(store)] == [[], ["a"], ["a", "b"], ["a", "b", "c"]]


@pytest.mark.parametrize(
    "check",
    [{"output_class": Vendor, "document_id": "check"}, {"words": f"Read it again.\n{TEXT}"}],
    ids=["another schema", "the same document"],
)
def test_a_check_that_asks_the_model_publishes_nothing(check, store):
    client, _ = CHAT.wrap(RIGHT, store=store)
    with llmconf.capture(document=TEXT):
        CHAT.parse(client)
        CHAT.parse(client, **check)
        assert finished(store) == []
    assert len(finished(store)) == 2


def test_another_task_in_the_same_block_publishes_nothing(store):
    client, _ = ASYNC_CHAT.wrap(RIGHT, store=store)

    async def two_tasks():
        async with llmconf.capture(document=TEXT):
            for name in "ab":
                await asyncio.create_task(parse_async(client, name))
            return finished(store)

    assert (asyncio.run(two_tasks()), finished(store)) == ([], ["a", "b"])


def test_a_call_that_outlives_its_block_is_finished(store):
    asked, block_ended = threading.Event(), threading.Event()

    def answer(_body):
        asked.set()
        block_ended.wait(30)
        return RIGHT

    client, _ = CHAT.wrap(answer, store=store)

    async def leave_early():
        with llmconf.capture(document=TEXT, document_id="a"):
            call = asyncio.create_task(asyncio.to_thread(CHAT.parse, client))
            await asyncio.to_thread(asked.wait, 30)
        block_ended.set()
        await call

    asyncio.run(leave_early())
    assert finished(store) == ["a"]


def test_a_rejection_publishes_the_blocks_other_extractions(store):
    client, _ = CHAT.wrap(RIGHT, store=store)
    with pytest.raises(ValueError), llmconf.capture(document=TEXT):
        CHAT.parse(client, Vendor, document_id="kept")
        CHAT.parse(client, document_id="rejected")
        Vendor.model_validate({})
    assert (finished(store), store.queue_size().documents) == (["kept"], 1)


def test_a_subclass_of_pydantic_ais_model_retry_is_a_rejection(store):
    class ModelRetry(Exception):
        pass

    class UnknownVendor(ModelRetry):
        pass

    client, _ = CHAT.wrap(RIGHT, store=store)
    with pytest.raises(RuntimeError), llmconf.capture(document=TEXT):
        CHAT.parse(client)
        raise RuntimeError("too many retries") from UnknownVendor()
    assert (finished(store), store.queue_size().documents) == ([], 1)


def test_a_store_that_fails_when_the_block_ends_only_delays_the_document(store, monkeypatch, caplog):
    def fail(_ids):
        raise StoreError("it is down")

    monkeypatch.setattr(_provisional, "LONGEST_SECONDS", 0)
    monkeypatch.setattr(store._database, "publish", fail)
    client, _ = CHAT.wrap(RIGHT, store=store)
    with llmconf.capture(document=TEXT, document_id="a"):
        CHAT.parse(client)
    assert "will reach the feed late" in caplog.text
    assert finished(store) == ["a"]
