"""`llmconf.runs.run`, called from Python."""

import json
import runpy
import subprocess
import sys
import threading
from collections import Counter
from pathlib import Path

import pydantic
import pytest

from llmconf import Document, InputError, Rule, Store, runs
from llmconf.runs._limiter import RequestLimiter
from llmconf.runs._runner import Runner
from llmconf.testing import Fault
from tests.runs.provider import SCHEMA, invoice, number_in, recorded

DOCS = [invoice(number) for number in range(1, 7)]
MODEL = "openai:gpt-4o-mini"

pytestmark = pytest.mark.usefixtures("cli")


def test_the_function_and_the_command_share_their_results(run, provider):
    printed = run(DOCS, "--model", MODEL).lines
    for documents in ("docs.jsonl", Path("docs.jsonl"), DOCS, iter(DOCS)):
        results = list(runs.run(documents, SCHEMA, "llmconf.db", model=MODEL))
        assert json.loads(json.dumps([item.to_dict() for item in results])) == printed
        assert all(item.stored for item in results)
    assert Counter(provider.paid) == dict.fromkeys(range(1, 7), 5)


def test_a_document_object_keeps_its_words(provider, store):
    text = DOCS[0]["text"]
    document = Document(text, [(0, len(text), 0.5)])
    (item,) = runs.run([document], SCHEMA, store, model=MODEL, n_samples=2)
    assert (item.result.data, item.result.samples_drawn) == (DOCS[0]["truth"], 2)
    assert store.get(item.result.id).document == document


@pytest.mark.parametrize(
    "bad",
    [
        {"id": "x"},
        {"id": 1.5, "text": "a"},
        {"id": 7, "text": "a", "samples": "a"},
        {"text": "a", "samples": [1]},
        {"text": "\ud800", "samples": ["{}"]},
        {"text": "a", "samples": ["{}"], "readings": [{"text": "\ud800"}]},
        {"text": "a", "words": [[0, 9, 1]]},
    ],
)
def test_a_bad_dict_gets_the_message_of_a_bad_line(run, store, bad):
    printed = run([recorded(1), bad]).lines[1]
    first, problem, last = runs.run([recorded(1), bad, recorded(2)], SCHEMA, store)
    assert first.result and last.result
    assert problem.document_id == printed["document_id"]
    assert problem.problem == printed["error"].replace("docs.jsonl line 2", "documents[1]")


def test_a_string_in_a_list_is_not_taken_for_a_document(provider, store):
    (item,) = runs.run(["scans/a17.txt"], SCHEMA, store, model=MODEL)
    assert "expected a Document or a dict" in item.problem and not provider.requests


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"documents": "none.jsonl"}, "no such file"),
        ({"documents": DOCS[0]}, "a list of documents"),
        ({"documents": Document("a")}, "a list of documents"),
        ({"schema": "schema.json"}, "pydantic model class"),
        ({"model": "gpt"}, "openai:NAME"),
        ({"n_samples": 0}, "n_samples"),
        ({"concurrency": 0}, "concurrency"),
        ({"max_cost": float("nan")}, "max-cost"),
        ({"max_cost": "5"}, "max-cost"),
        ({"max_tokens": 0}, "max-tokens"),
        ({"price": 3}, "price"),
        ({"parameters": ["a"]}, "parameters"),
        ({"parameters": {"n": 2}}, "'n'"),
        ({"model": None, "batch": True}, "model"),
    ],
)
def test_a_bad_argument_fails_at_the_call(arguments, message):
    with pytest.raises(InputError, match=message):
        runs.run(**{"documents": DOCS, "schema": SCHEMA, "store": "new.db", "model": MODEL} | arguments)
    assert not Path("new.db").exists()


def test_an_estimate_sends_nothing_and_leaves_an_iterator_to_be_run(provider):
    results = runs.run(iter(DOCS), SCHEMA, "new.db", model=MODEL)
    estimate = results.estimate()
    assert (estimate.documents, estimate.requests) == (6, 6) and estimate.cost > 0
    assert not provider.requests and not Path("new.db").exists()
    costs = [item.result.usage.cost for item in results]
    assert (results.requests, results.cost) == (6, pytest.approx(sum(costs)))


def test_batches_take_an_iterator(provider, store):
    messages = []
    results = runs.run(iter(DOCS), SCHEMA, store, model=MODEL, batch=True, on_message=messages.append)
    assert [item.result.samples_valid for item in results] == [5] * 6
    assert messages[0] == "sent batch batch_0 with 1 request"


def test_a_reply_that_comes_after_the_end_is_kept_and_left_for_the_next_run(provider, store, monkeypatch):
    asked, stopped, stop = threading.Event(), threading.Event(), RequestLimiter.stop

    def answer_the_second_late(body):
        if number_in(body) == 2:
            asked.set()
            stopped.wait(30)

    def stop_and_tell(limiter, cause):
        stopped.set()
        return stop(limiter, cause)

    provider.rule = answer_the_second_late
    monkeypatch.setattr(RequestLimiter, "stop", stop_and_tell)
    with runs.run(DOCS[:2], SCHEMA, store, model=MODEL) as results:
        next(results)
        assert asked.wait(30)
    again = runs.run(DOCS[:2], SCHEMA, store, model=MODEL)
    assert ([item.stored for item in again], len(provider.requests)) == ([True, False], 2)


@pytest.mark.parametrize("how", ["closed", "dropped"])
def test_a_run_that_is_left_stops_spending(provider, store, how):
    others = set(threading.enumerate())
    results = runs.run(map(invoice, range(10_000)), SCHEMA, store, model=MODEL, concurrency=1)
    next(results)
    if how == "closed":
        results.close()
    else:
        del results
    requests = len(provider.requests)
    for thread in set(threading.enumerate()) - others:
        thread.join(10)
        assert not thread.is_alive()
    assert len(provider.requests) == requests


def test_the_cost_limit_is_raised_after_the_results_that_it_paid_for(provider, store):
    documents = [invoice(number) for number in range(100)]
    results = runs.run(documents, SCHEMA, store, model=MODEL, max_cost=0.003)
    received = []
    with pytest.raises(runs.CostLimit):
        received.extend(results)
    assert len(received) == results.requests > 0 and results.cost <= 0.003


class NeverValid(pydantic.BaseModel):
    vendor: str
    total: float

    @pydantic.model_validator(mode="after")
    def check(self):
        raise ValueError(f"{self.vendor} does not add up")


@pytest.mark.parametrize("options", [{}, {"model": MODEL}, {"model": MODEL, "batch": True}], ids=str)
def test_a_document_that_fails_validation_waits_for_review_and_is_paid_for_once(provider, store, options):
    document = (invoice(1) if options else recorded(1)) | {"truth": None}
    (first,), (second,) = (runs.run([document], NeverValid, store, **options) for _ in range(2))
    (waiting,) = store._database.awaiting_review()
    assert first.result is None and waiting.record.result.id in first.problem and "Shop" not in first.problem
    assert (second.problem, second.stored) == (first.problem, True)
    assert len(provider.requests) == (1 if options else 0)


def test_a_refused_key_is_raised(provider, store):
    provider.rule = lambda body: Fault(401)
    with pytest.raises(runs.RunStopped, match="OPENAI_API_KEY"):
        list(runs.run(DOCS, SCHEMA, store, model=MODEL))


def test_a_store_in_memory_outlasts_the_run():
    with Store(":memory:") as store:
        (item,) = runs.run([recorded(1)], SCHEMA, store)
        assert store.get(item.result.id).result.data == item.result.data


def rules_signal(store, check, **options):
    (item,) = runs.run([recorded(1)], SCHEMA, store, rules=[Rule("small", ["total"], check)], **options)
    return item.result.fields["total"].signals.rules, item.stored


def test_an_edited_rule_scores_the_documents_again(store):
    def check_in_file(limit):
        Path("checks.py").write_text(f"def check(data):\n    return data['total'] < {limit}\n")
        return runpy.run_path("checks.py")["check"]

    assert rules_signal(store, check_in_file(2)) == (1, False)
    assert rules_signal(store, check_in_file(2)) == (1, True)
    assert rules_signal(store, check_in_file(1)) == (0, False)


def test_a_rule_without_a_file_counts_as_edited_unless_it_has_a_version(store):
    assert rules_signal(store, eval("lambda data: True")) == (1, False)
    assert rules_signal(store, eval("lambda data: False")) == (0, False)
    assert rules_signal(store, eval("lambda data: False"), code_version="2") == (0, False)
    assert rules_signal(store, eval("lambda data: False"), code_version="2") == (0, True)


def test_importing_the_package_or_the_command_line_loads_nothing_heavy():
    program = "import sys, llmconf.runs, llmconf.cli; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    ).stdout
    assert not {"numpy", "sqlalchemy", "openai", "anthropic"} & set(loaded.split())


def test_a_document_that_is_slow_to_prepare_keeps_its_turn_for_the_money(provider, store, monkeypatch):
    later_is_waiting, prepare = threading.Event(), Runner._plan
    acquire = RequestLimiter.acquire

    def slow_plan(runner, item, model):
        if item.id == "d1":
            assert later_is_waiting.wait(60)
        return prepare(runner, item, model)

    def noted_acquire(limiter, job, requests):
        if job.position == 20:
            # Without a turn for the slow document, the others would use this time to spend the money.
            threading.Timer(0.5, later_is_waiting.set).start()
        return acquire(limiter, job, requests)

    monkeypatch.setattr(Runner, "_plan", slow_plan)
    monkeypatch.setattr(RequestLimiter, "acquire", noted_acquire)
    results = runs.run(map(invoice, range(30)), SCHEMA, store, model=MODEL, max_cost=0.001)
    received = []
    with pytest.raises(runs.CostLimit):
        received.extend(results)
    assert set(provider.paid) == set(range(len(received))) and len(received) > 2


def test_repeated_recorded_and_faulty_documents_hold_up_no_run_with_a_cost_limit(provider, store):
    documents = [invoice(1), invoice(1), recorded(2), {"id": "empty"}, invoice(3), invoice(1), invoice(4)]
    results = list(runs.run(documents, SCHEMA, store, model=MODEL, max_cost=5))
    assert [bool(item.result) for item in results] == [True, True, True, False, True, True, True]
    assert set(Counter(provider.paid).items()) == {(1, 5), (3, 5), (4, 5)}
