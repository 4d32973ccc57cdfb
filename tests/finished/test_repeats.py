"""A document that is extracted again is reviewed and delivered once."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

import llmconf
from llmconf._labels.recording import record_answer
from llmconf._pipeline import PipelineKey
from llmconf.runs.replay import replay
from llmconf.store import Answer
from llmconf.store._format_2_feed import add_feed
from llmconf.testing import FakeProvider
from tests.store.records import PIPELINE, RAW, ROWS, SCHEMA, TEXT, make_record, restore_outcomes, saved
from tests.store.released import raw_connection

ALL = list(make_record().result.fields)
TOTAL = {"title": "Bill", "type": "object", "properties": {"total": {"type": "number"}}}


def queued(store):
    return list(dict.fromkeys(item.id for item in store.review_queue()))


def delivered(store, after=None):
    return [final.id for final in store.finished(after=after)]


def counted(store):
    """How many extractions the monitor and the report count."""
    return len(set(store._database.field_table("Receipt").extraction))


def test_three_tries_queue_one(any_store):
    tries = [saved(any_store._database, raw=RAW | {"total": total}) for total in (1, 2, 3)]
    assert (queued(any_store), counted(any_store)) == (tries[-1:], 1)
    assert {any_store.final(name).data["total"] for name in tries} == {3}


def test_tries_at_the_same_time_queue_one(any_store):
    with ThreadPoolExecutor(6) as threads:
        tries = list(threads.map(lambda number: saved(any_store._database, str(number % 2)), range(18)))
    assert (len(queued(any_store)), counted(any_store)) == (2, 2)
    assert {any_store.final(name).id for name in tries} == set(queued(any_store))


@pytest.mark.parametrize(
    "difference",
    [
        {"document_id": "b"},
        {"text": "Page 2"},
        {"doc_class": "Other"},
        {"question": "Who paid?"},
        {"schema": SCHEMA | {"description": "The buyer's copy"}},
    ],
)
def test_another_thing_is_no_repeat(store, difference):
    both = [saved(store._database), saved(store._database, **difference)]
    assert queued(store) == both


def test_the_wrapper_tells_a_retry_from_another_question(store):
    client = llmconf.wrap(FakeProvider({"total": 27.8}).openai(), store=store)
    response_format = {"type": "json_schema", "json_schema": {"name": "Bill", "schema": TOTAL}}

    def ask(question, model="a"):
        messages = [{"role": "user", "content": f"{question}\n{TEXT}"}]
        options = {
            "document": TEXT,
            "prompt_version": "v1",
            "response_format": response_format,
            "n_samples": 1,
        }
        return client.chat.completions.create(model=model, messages=messages, **options).extraction.id

    ask("The gross total?")
    expected = [ask("The net total?"), ask("The gross total?", model="b")]
    assert queued(store) == expected


def test_runs_with_other_samples_queue_one(store):
    for total in (1, 2, 1):
        line = {"id": "a", "text": TEXT, "samples": [json.dumps({"total": total})]}
        (result,) = llmconf.runs.run([line], TOTAL, store=store)
        assert queued(store) == [result.result.id]


def test_a_try_that_is_accepted_ends_the_review_and_is_delivered_once(any_store):
    saved(any_store._database)
    saved(any_store._database, accepted=ALL)
    last = saved(any_store._database, accepted=ALL)
    assert (queued(any_store), delivered(any_store)) == ([], [last])


def test_a_review_that_has_begun_goes_on(any_store):
    first = saved(any_store._database)
    any_store.record_outcome(first, corrected={"total": 1.5})
    again = saved(any_store._database, accepted=ALL)
    assert (queued(any_store), delivered(any_store), counted(any_store)) == ([first], [], 1)
    assert any_store.final(again).data["total"] == 1.5


@pytest.mark.parametrize("routing", [{}, {"accepted": ALL}])
def test_a_reviewed_document_is_neither_queued_nor_delivered_again(store, routing):
    first = saved(store._database)
    store.record_outcome(first, truth=RAW | {"total": 1.5})
    cursor = store.final(first).cursor
    saved(store._database, **routing)
    assert (queued(store), delivered(store, cursor), store.final(document_id="a").id) == ([], [], first)


def test_a_document_that_a_reviewer_has_open_stays(any_store):
    first = saved(any_store._database)
    assert any_store._database.claims.take_next("Ann", None) == first
    saved(any_store._database)
    assert queued(any_store) == [first]


def test_trying_again_does_not_end_an_audit(store):
    def audited(path):
        return saved(store._database, accepted=set(ALL) - {path}, audited=[path])

    audited("items[1].price")
    second = audited("items[1].price")
    saved(store._database, accepted=ALL)
    saved(store._database, raw=RAW | {"items": ROWS[:1]}, accepted=ALL)
    assert (queued(store), delivered(store)) == ([second], [])
    store.record_outcome(second, confirmed=["items[1].price"])
    assert store._database.field_table("Receipt").weight.sum() == 50


def test_a_retry_replaces_a_rejected_answer_even_if_that_was_audited(store):
    saved(store._database, accepted=set(ALL) - {"items[1].price"}, audited=["items[1].price"])
    retry = replace(make_record(raw=RAW | {"items": ROWS[:1]}, accepted=ALL), is_retry=True)
    store._database.save(retry)
    assert (queued(store), delivered(store)) == ([], [retry.result.id])


def test_a_late_answer_for_the_replaced_extraction_is_kept(any_store):
    first, second = saved(any_store._database), saved(any_store._database, accepted=ALL)
    cursor = any_store.final(second).cursor
    any_store.record_outcome(first, truth=RAW | {"total": 1.5})
    assert (delivered(any_store, cursor), delivered(any_store), counted(any_store)) == ([first], [first], 1)


def test_answers_for_two_tries_are_joined_and_count_once(any_store):
    first = saved(any_store._database)
    any_store.record_outcome(first, corrected={"total": 1.5, "items[0].price": 4.6}, reviewer="Ann")
    second = saved(any_store._database, raw=RAW | {"items": ROWS[::-1]})
    undo = record_answer(any_store._database, second, Answer({"vendor": "Lark"}, reviewer="Ben"))
    final = any_store.final(first)
    assert final.data == RAW | {"vendor": "Lark", "total": 1.5, "items": [ROWS[1], ROWS[0] | {"price": 4.6}]}
    assert (final.reviewers, queued(any_store)) == (["Ben", "Ann"], [second])
    assert any_store._database.field_table("Receipt").weight.sum() == 3
    restore_outcomes(any_store._database, second, undo)
    assert (queued(any_store), any_store.final(second).reviewers) == ([first], ["Ann"])


SCONE, JAM = {"name": "Scone", "price": 91.25}, {"name": "Quince jam", "price": 730.5}


def items_after_a_change_of_try(store, answer, rows):
    """Ann answers one try. Ben then answers the vendor of another, which has these rows."""
    first = saved(store._database)
    store.record_outcome(first, reviewer="Ann", **answer)
    second = saved(store._database, raw=RAW | {"items": rows})
    store.record_outcome(second, confirmed=["vendor"], reviewer="Ben")
    final = store.final(first)
    assert (final.id, set(final.reviewers)) == (second, {"Ann", "Ben"})
    return final.data["items"], "items" in final.waiting


@pytest.mark.parametrize(
    ("rows", "expected", "waits"),
    [
        (ROWS[:1], [ROWS[0], SCONE], True),
        ([], [SCONE], True),
        ([*ROWS, JAM], [*ROWS, JAM, SCONE], False),
        ([SCONE, *ROWS], [SCONE, *ROWS], False),
        ([ROWS[0], SCONE | {"price": 97.25}], [ROWS[0], SCONE], True),
    ],
)
def test_an_added_row_is_kept_once_by_a_try_with_other_rows(store, rows, expected, waits):
    assert items_after_a_change_of_try(store, {"added": {"items": [SCONE]}}, rows) == (expected, waits)


def test_a_corrected_row_is_kept_by_a_try_that_lacks_it(store):
    answer = {"corrected": {"items[1].price": 4.75}}
    assert items_after_a_change_of_try(store, answer, ROWS[:1]) == (
        [ROWS[0], ROWS[1] | {"price": 4.75}],
        True,
    )


def test_a_row_that_was_corrected_into_the_other_trys_row_is_not_doubled(store):
    answer = {"corrected": {"items[1]": JAM}}
    assert items_after_a_change_of_try(store, answer, [JAM])[0] == [JAM]


def test_a_removed_row_does_not_come_back(store):
    answer = {"corrected": {"items[1]": None, "total": 1.5}}
    assert items_after_a_change_of_try(store, answer, [JAM, ROWS[1]])[0] == [JAM]


@pytest.mark.parametrize(
    "other", [{"fees": {"post": 1, "tip": 3}, "buyer": None}, {"fees": None, "buyer": None}]
)
def test_answers_in_a_dict_or_an_object_are_kept_by_a_try_that_lacks_them(store, other):
    text = {"type": "string"}
    properties = {
        "total": {"type": "number"},
        "fees": {"type": ["object", "null"], "additionalProperties": {"type": "number"}},
        "buyer": {"type": ["object", "null"], "properties": {"name": text, "town": text}},
    }

    def extract(data):
        samples = [json.dumps(data | {"total": 9})]
        schema = TOTAL | {"properties": properties}
        return llmconf.score(schema, TEXT, samples, store=store, document_id="a").id

    first = extract({"fees": {"post": 1, "wrap": 2}, "buyer": {"name": "Al", "town": "Ely"}})
    corrected = {"fees.wrap": 5, "buyer.name": "Alma"}
    store.record_outcome(first, corrected=corrected, added={"fees": {"tip": 4, "bag": 6}})
    store.record_outcome(extract(other), confirmed=["total"])
    data = store.final(first).data
    assert data["fees"] == (other["fees"] or {}) | {"wrap": 5, "tip": 4, "bag": 6}
    assert data["buyer"] == {"name": "Alma", "town": "Ely"}


def test_a_replay_delivers_and_queues_nothing(store):
    old = llmconf.score(TOTAL, TEXT, ['{"total": 278}'], store=store, document_id="a")
    store.record_outcome(old.id, truth={"total": 27.8})
    cursor, states = store.final(old.id).cursor, []

    def call(text):
        # A new prompt whose pipeline accepts everything.
        pipeline = replace(PIPELINE, prompt="v2")
        options = {"schema": TOTAL, "doc_class": "Bill", "accepted": ["total"], "question": "v2"}
        record = make_record("digest", raw={"total": 2.78}, pipeline=pipeline, **options)
        store._database.save(record)
        states.append((queued(store), delivered(store, cursor)))
        return record.result

    replay(store, "Bill", call)
    assert [*states, (queued(store), delivered(store, cursor))] == [([], [])] * 2
    assert store.final(document_id="a").id == old.id


def test_a_run_that_tries_another_prompt_on_gold_labels_delivers_nothing(store):
    line = {"id": "a", "text": TEXT, "samples": ['{"total": 278}'], "truth": {"total": 27.8}}
    (first,) = llmconf.runs.run([line], TOTAL, store=store, prompt_version="v1")
    cursor = store.final(first.result.id).cursor
    list(llmconf.runs.run([line], TOTAL, store=store, prompt_version="v2"))
    assert (queued(store), delivered(store, cursor), delivered(store)) == ([], [], [first.result.id])


def test_an_upgrade_leaves_the_copies_of_reviewed_documents_out_of_the_feed(location):
    live = PipelineKey("openai", "m", "p", "s", "n=5")
    with llmconf.Store(location) as store:
        database = store._database

        def answered(question, total, pipeline=live):
            store.record_outcome(
                name := saved(database, question=question, pipeline=pipeline), truth=RAW | total
            )
            return name

        reviewed, other_question = answered("1", {}), answered("2", {"total": 1}, replace(live, prompt="q"))
        replayed = answered("3", {}, replace(live, model="new"))
        tries = [saved(database, "b", accepted=ALL, question=question) for question in "12"]
        waiting = [saved(database, "c", question=question) for question in "12"]
    with raw_connection(location) as connection:
        for dropped in ("TABLE llmconf_finished", "INDEX llmconf_current", "INDEX llmconf_provisional"):
            connection.exec_driver_sql(f"DROP {dropped}")
        for column in ("repeat_key", "replaced", "provisional_until"):
            connection.exec_driver_sql(f"ALTER TABLE llmconf_extractions DROP COLUMN {column}")
        add_feed(connection)
    with llmconf.Store(location) as store:
        assert (delivered(store), queued(store)) == ([reviewed, other_question, tries[1]], waiting)
        assert store.final(replayed).id == reviewed
