import json
import signal
import socket
import threading
import time
from collections import Counter
from pathlib import Path

import anthropic
import openai
import pytest

import llmconf
from llmconf.errors import StoreError
from llmconf.store._database import Database
from llmconf.testing import CUT_OFF, Answer, Fault
from tests.runs.provider import SCHEMA, invoice, number_in

DOCS = [invoice(number) for number in range(30)]
GPT, CLAUDE = ["--model", "openai:m"], ["--model", "anthropic:m"]
both_providers = pytest.mark.parametrize("model", [GPT, CLAUDE], ids=["openai", "anthropic"])


@both_providers
def test_no_sample_is_paid_for_twice(run, provider, store, model):
    first = run([*DOCS[:12], DOCS[11]], *model, "--samples", 2)
    assert [line["document_id"] for line in first.lines] == [f"d{n}" for n in (*range(12), 11)]
    assert Counter(provider.paid) == dict.fromkeys(range(12), 2)
    assert run([*DOCS[:12], DOCS[11]], *model, "--samples", 2).out == first.out
    for count in (4, 1, 3):
        assert {line["samples_drawn"] for line in run(DOCS[:12], *model, "--samples", count).lines} == {count}
    run(DOCS[:12], *model, "--samples", "auto")
    store.fit()
    for count in ("auto", 4):
        lines = run(DOCS[:12], *model, "--samples", count).lines
        assert {line["calibration"]["status"] for line in lines} == {"fitted"}
    assert Counter(provider.paid) == dict.fromkeys(range(12), 4)


@pytest.mark.parametrize("batch", [[], ["--batch"]])
@pytest.mark.parametrize(("model", "client"), [(GPT, openai.OpenAI), (CLAUDE, anthropic.Anthropic)])
def test_a_fit_from_a_run_applies_in_the_library(run, provider, store, model, client, batch):
    assert run(DOCS[:12], *model, *batch, "--samples", 2, "--max-tokens", 900).code == 0
    store.fit()
    result = llmconf.wrap(client(), store=store, n_samples=2).extract(SCHEMA, DOCS[20]["text"], model="m")
    assert result.calibration.status == "fitted"


def test_settings_reach_the_request(run, provider):
    options = ["--temperature", 0.9, "--max-tokens", 77, "--option", "reasoning_effort=low", "--no-evidence"]
    assert run(DOCS[:1], *GPT, *options).code == 0
    sent = provider.requests[0]
    assert (sent["temperature"], sent["max_completion_tokens"], sent["reasoning_effort"]) == (0.9, 77, "low")
    assert "evidence" not in json.dumps(sent)


def test_the_responses_api_can_be_chosen(run, provider):
    assert run(DOCS[:1], *GPT, "--api", "responses").code == 0 and "input" in provider.requests[-1]


def test_a_folder_of_text_files(cli, run, provider):
    Path("scans").mkdir()
    Path("scans/a.txt").write_text(DOCS[1]["text"])
    Path("truth.csv").write_text("file,vendor,total\na.pdf,Shop 1,1.5\n")
    ran = cli("run", "scans", "--schema", "schema.json", "--truth", "truth.csv", *GPT)
    assert json.loads(ran.out)["document_id"] == "a"
    with Database("llmconf.db") as database:
        assert next(database.labelled("Invoice")).outcomes["total"].correct


@both_providers
def test_requests_overlap_up_to_the_limit(run, provider, model):
    active, peaks, full = [], [], threading.Event()

    def rule(body):
        active.append(1)
        peaks.append(len(active))
        if len(active) == 6:
            full.set()
        if len(provider.paid) >= 2:
            full.wait(5)
        active.pop()

    provider.rule = rule
    assert run(DOCS, *model, "--concurrency", 6, "--samples", 2).code == 0
    assert max(peaks) == 6


@both_providers
def test_without_a_key_only_finished_work_is_printed(run, provider, monkeypatch, model):
    run(DOCS[:1], *model)
    monkeypatch.delenv(name := f"{model[1][:-2].upper()}_API_KEY")
    assert run(DOCS[:1], *model).code == 0
    ran = run(DOCS[1:], *model)
    assert (ran.code, ran.out) == (2, "")
    assert name in ran.err and len(ran.err.splitlines()) == 1


@pytest.mark.parametrize(
    "fault",
    [
        Fault(401, "Bad key test-key-0123456789abcdef"),
        Fault(429, "No credit for test-key-0123456789abcdef", "insufficient_quota"),
        Fault(404, "No such model"),
    ],
)
def test_a_bad_key_quota_or_model_stops_the_run_at_once(run, provider, fault):
    provider.rule = lambda body: fault
    ran = run(DOCS, *GPT, "--concurrency", 2)
    assert (ran.code, ran.out) == (2, "")
    assert len(provider.requests) <= 3
    assert f"status {fault.status}" in ran.err and "test-key" not in ran.err


def test_a_failed_request_is_one_line_without_the_text_and_is_sent_again(run, provider):
    provider.rule = lambda body: Fault(500, f"Choked on {DOCS[2]['text']}") if number_in(body) == 2 else None
    ran = run(DOCS[:4], *GPT)
    assert ran.code == 1 and "line 3" in ran.lines[2]["error"] and "Shop" not in ran.err
    provider.rule = lambda body: None
    assert run(DOCS[:4], *GPT).code == 0
    assert Counter(provider.paid) == dict.fromkeys(range(4), 5)


def test_a_sample_that_was_lost_is_made_up_next_time(run, provider):
    run(DOCS[:1], *CLAUDE, "--samples", 3)
    provider.rule = lambda body: Fault(500)
    assert run(DOCS[:1], *CLAUDE).lines[0]["samples_valid"] == 3
    provider.rule = lambda body: None
    assert run(DOCS[:1], *CLAUDE).lines[0]["samples_valid"] == 5 == len(provider.paid)


def test_an_outage_ends_the_run(run, provider):
    provider.rule = lambda body: Fault(503)
    ran = run([invoice(number) for number in range(200)], *GPT, "--concurrency", 2)
    assert ran.code == 2 and len(ran.lines) < 30


def test_only_what_was_cut_off_is_paid_for_again_with_a_higher_max_tokens(run, provider):
    # The other document's reply must fit the limit, or llmconf finds that the server ignores limits.
    provider.rule = lambda body: (
        CUT_OFF if (number_in(body), body["max_completion_tokens"]) == (1, 500) else None
    )
    assert run(DOCS[:2], *GPT, "--max-tokens", 500).code == 1
    provider.paid.clear()
    assert run(DOCS[:2], *GPT, "--max-tokens", 500).code == 1 and not provider.paid
    assert run(DOCS[:2], *GPT, "--max-tokens", 900).code == 0 and provider.paid == [1] * 5


@pytest.mark.parametrize("method", ["keep_reply", "save"])
def test_a_store_failure_stops_the_spending(run, provider, monkeypatch, method):
    def fail(*_):
        raise StoreError("the disk is full")

    monkeypatch.setattr(Database, method, fail)
    ran = run(DOCS, *GPT, "--concurrency", 1)
    assert (ran.code, ran.out) == (2, "")
    assert ran.err.count("the disk is full") == 1 and len(provider.requests) <= 3


@pytest.mark.parametrize("batch", [[], ["--batch"]])
@both_providers
def test_max_cost_stops_in_time_and_the_next_run_goes_on(run, provider, model, batch):
    options = [*model, *batch, "--price", "100,400", "--samples", 2]
    cost_of_one = run(DOCS[10:11], *options, "--store", "other.db").lines[0]["usage"]["cost"]
    provider.paid.clear()
    stopped = run(DOCS[10:], *options, "--max-cost", 10 * cost_of_one)
    assert stopped.code == 1 and "--max-cost" in stopped.err
    assert 8 <= len(provider.paid) / 2 <= 10
    assert run(DOCS[10:], *options).code == 0
    assert Counter(provider.paid) == dict.fromkeys(range(10, 30), 2)


def test_max_cost_needs_a_price(run, provider):
    ran = run(DOCS, *GPT, "--max-cost", 1)
    assert ran.code == 2 and "--price" in ran.err and not provider.requests


def test_a_fatal_error_leaves_no_result_with_too_few_samples(run, provider):
    run(DOCS[:1], *CLAUDE, "--samples", 3)
    provider.rule = lambda body: Fault(401)
    ran = run(DOCS[:1], *CLAUDE)
    assert (ran.code, ran.out) == (2, "")
    provider.rule = lambda body: None
    assert run(DOCS[:1], *CLAUDE).lines[0]["samples_valid"] == 5 == len(provider.paid)


def test_a_dry_run_sends_nothing_and_learns_from_stored_replies(run, provider, monkeypatch):
    options = ["--model", "openai:gpt-4o-mini"]
    run(DOCS[10:12], *options)
    with monkeypatch.context() as patch:
        patch.delenv("OPENAI_API_KEY")
        estimate = run(DOCS[10:], *options, "--dry-run", "--json").lines[0]
        half = run(DOCS[10:], *options, "--dry-run", "--json", "--batch").lines[0]
    assert (estimate["to_draw"], len(provider.requests)) == (18, 2)
    assert half["cost"] == pytest.approx(estimate["cost"] / 2)
    spent = sum(line["usage"]["cost"] for line in run(DOCS[10:], *options).lines[2:])
    assert estimate["cost"] == pytest.approx(spent, rel=0.05)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_run_repeats_only_what_was_in_flight(spawn, run, provider, how):
    reached, killed = threading.Event(), threading.Event()

    def rule(body):
        if len(provider.paid) >= 52:
            reached.set()
            killed.wait(30)

    provider.rule = rule
    process = spawn(DOCS, *CLAUDE, "--concurrency", 10)
    assert reached.wait(60)
    process.send_signal(how)
    time.sleep(0.2)
    killed.set()
    errors = process.communicate()[1]
    assert "Traceback" not in errors and process.returncode == (130 if how == signal.SIGINT else -9)
    ran = run(DOCS, *CLAUDE)
    assert [line["samples_valid"] for line in ran.lines] == [5] * 30
    assert len(provider.paid) - 150 <= (0 if how == signal.SIGINT else 10)


def test_a_fault_that_quotes_a_credit_balance_does_not_stop_the_run(run, provider):
    fault = Fault(500, "Choked on: Credit balance 12.00, spend limit 500")
    provider.rule = lambda body: fault if number_in(body) == 1 else None
    ran = run(DOCS[:4], *GPT)
    assert ran.code == 1 and [bool(line["data"]) for line in ran.lines] == [True, False, True, True]


def test_max_cost_goes_to_finishing_documents_that_take_two_rounds(run, provider):
    long = [line | {"text": line["text"] + "\nRye loaf, sliced" * 400} for line in DOCS[10:]]
    options = [*CLAUDE, "--price", "100,400"]
    cost_of_one = run(long[:1], *options, "--store", "other.db").lines[0]["usage"]["cost"]
    provider.paid.clear()
    assert run(long, *options, "--max-cost", 4 * cost_of_one).code == 1
    assert list(Counter(provider.paid).values()).count(5) >= 2


def test_a_slot_is_free_as_soon_as_its_own_reply_is_kept(run, provider, monkeypatch):
    monkeypatch.setattr("llmconf.runs._limiter._HEAD_START", 0)
    delayed, overtaken, waited = threading.Lock(), threading.Event(), []

    def rule(body):
        if number_in(body) == 0 and delayed.acquire(blocking=False):
            waited.append(overtaken.wait(10))
        elif number_in(body) == 1:
            overtaken.set()

    provider.rule = rule
    assert run(DOCS[:2], *CLAUDE, "--concurrency", 4, "--samples", 3).code == 0
    assert waited == [True]


def test_an_error_line_holds_no_single_word_of_the_document(run, provider):
    provider.rule = lambda body: Fault(400, "Cannot process 'Okafor' near 12-34-56")
    ran = run([DOCS[1] | {"text": "Invoice 1\nAda Okafor, sort code 12-34-56"}], *GPT)
    assert "Cannot process '...' near ..." in ran.err


@both_providers
def test_a_small_limit_buys_what_it_can(run, provider, model):
    options = [*model, "--price", "0,400"]
    provider.rule = lambda body: Answer(json.dumps(DOCS[0]["truth"]))
    cost_of_one = run(DOCS[:1], *options, "--store", "other.db").lines[0]["usage"]["cost"]
    provider.paid.clear()
    assert run(DOCS, *options, "--max-cost", 2.9 * cost_of_one).code == 1
    assert 10 <= len(provider.paid) <= 14


def test_one_request_shows_the_cost_before_the_others_go_out(run, provider):
    provider.rule = lambda body: Answer(DOCS[0]["truth"], quotes={"vendor": "long " * 2000})
    assert run(DOCS, *CLAUDE, "--price", "0,400", "--max-cost", 2).code == 1
    assert len(provider.requests) == 1


def test_max_cost_holds_where_the_server_counts_no_tokens(run, provider, monkeypatch):
    answer, zero = provider.answer, {"usage": {"prompt_tokens": 0, "completion_tokens": 0}}
    monkeypatch.setattr(provider, "answer", lambda path, body: (200, answer(path, body)[1] | zero))
    ran = run(DOCS, "--model", "openai:gpt-4o-mini", "--max-cost", 0.002)
    assert ran.code == 1 and 3 < len(provider.requests) < 15


def test_a_server_that_is_not_running_is_named(run, provider, monkeypatch):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        monkeypatch.setenv(
            "OPENAI_BASE_URL", f"http://me:secret@127.0.0.1:{not_listening.getsockname()[1]}/v1"
        )
        ran = run(DOCS[:1], *GPT)
    assert ran.code == 1 and "secret" not in ran.out + ran.err
    assert "could not connect to 127.0.0.1; check the network, the server and OPENAI_BASE_URL" in ran.err
