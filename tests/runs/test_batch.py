import time
from collections import Counter

import pytest

from llmconf.runs._batch import jobs
from llmconf.store._database import Database
from llmconf.testing import Answer, Fault
from llmconf.testing._wire import api_at, reply_body
from tests.runs.provider import invoice, model_data, number_in, recorded

DOCS = [invoice(number) for number in range(1, 9)]
GPT = ["--model", "openai:gpt-4o-mini"]
both_providers = pytest.mark.parametrize(
    "model", [GPT, ["--model", "anthropic:claude-haiku-4-5"]], ids=["gpt", "claude"]
)
EACH_ONCE = dict.fromkeys(range(1, 9), 5)


def interrupt(*_, **__):
    raise KeyboardInterrupt


@both_providers
def test_results_out_of_order_meet_their_documents_at_half_the_price(run, provider, store, model):
    plain = run(DOCS, *model, "--store", "plain.db").lines
    ran = run([*DOCS, recorded(9), DOCS[0]], *model, "--batch")
    assert ran.code == 0 and len(provider.batches) == 2 and not store._database.batches()
    assert [line["data"] for line in ran.lines[:8]] == [model_data(n, n == 5) for n in range(1, 9)]
    assert ran.lines[0]["usage"]["cost"] == pytest.approx(plain[0]["usage"]["cost"] / 2)
    assert len(list(store._database.labelled("Invoice"))) == 9
    assert run(DOCS, *model).lines == ran.lines[:8]
    assert Counter(provider.paid) == dict.fromkeys(range(1, 9), 10)


@both_providers
def test_what_expired_or_failed_is_sent_again_and_nothing_else(run, provider, model):
    faults = {2: "expired", 3: Fault(500)}
    provider.rule = lambda body: faults.pop(number_in(body), None)
    ran = run(DOCS, *model, "--batch")
    assert [line["samples_valid"] for line in ran.lines] == [5] * 8
    assert len(provider.batches) == 3 and Counter(provider.paid) == EACH_ONCE


@both_providers
def test_a_request_that_keeps_failing_is_an_error_line(run, provider, model):
    faults = {2: "expired", 3: Fault(400, "Not this one.", param="messages"), 4: "cancelled"}
    provider.rule = lambda body: faults.get(number_in(body))
    ran = run(DOCS, *model, "--batch")
    assert ran.code == 1
    assert [line["document_id"] for line in ran.lines if "error" in line] == ["d2", "d3", "d4"]
    faults.clear()
    assert run(DOCS, *model, "--batch").code == 0 and Counter(provider.paid) == EACH_ONCE


def refuse_n_and_logprobs(body):
    for parameter in ("n", "logprobs"):
        if parameter in body:
            return Fault(400, f"Unsupported parameter: '{parameter}'.", param=parameter)
    return None


def requests_by_document(provider):
    return Counter(map(number_in, provider.requests))


@pytest.mark.parametrize("options", [[], ["--temperature", 0], ["--samples", "auto"], ["--max-cost", 50]])
def test_one_document_finds_out_what_the_model_refuses(run, provider, options):
    provider.rule = refuse_n_and_logprobs
    ran = run(DOCS, *GPT, "--batch", *options)
    assert ran.code == 0
    assert {number_in(body) for body in provider.requests if refuse_n_and_logprobs(body)} == {1}
    assert Counter(provider.paid) == {n: line["samples_valid"] for n, line in enumerate(ran.lines, 1)}
    assert len({line["calibration"]["pipeline"] for line in ran.lines}) == 1


@pytest.mark.parametrize("rule", [refuse_n_and_logprobs, lambda body: None], ids=["refusing", "plain"])
@pytest.mark.parametrize("done", [DOCS[:1], DOCS[-1:]], ids=["first", "last"])
def test_kept_replies_take_the_place_of_the_probe(run, provider, rule, done):
    provider.rule = rule
    (earlier,) = run(done, *GPT, "--batch").lines
    batches = len(provider.batches)
    provider.requests.clear()
    ran = run(DOCS, *GPT, "--batch")
    assert len(provider.batches) == batches + 1 and not any(map(rule, provider.requests))
    assert Counter(provider.paid) == EACH_ONCE
    assert sorted(ran.lines[3]["warnings"]) == sorted(earlier["warnings"])


def test_samples_that_were_drawn_one_by_one_do_not_show_that_n_is_refused(run, provider):
    for samples in (1, 2, 3):
        run(DOCS[:1], *GPT, "--batch", "--samples", samples)
    run(DOCS, *GPT, "--batch", "--samples", 3)
    assert requests_by_document(provider)[8] == 1


def test_the_next_document_probes_if_the_first_is_turned_down(run, provider):
    turned_down = Fault(400, "Not this one.", param="messages")
    provider.rule = lambda body: turned_down if number_in(body) == 1 else refuse_n_and_logprobs(body)
    ran = run(DOCS, *GPT, "--batch")
    assert [line["document_id"] for line in ran.lines if "error" in line] == ["d1"]
    assert [requests_by_document(provider)[number] for number in range(3, 9)] == [5] * 6


@both_providers
def test_auto_takes_rounds(run, provider, model):
    lines = run(DOCS, *model, "--batch", "--samples", "auto").lines
    assert {int(line["document_id"][1:]): line["samples_drawn"] for line in lines} == Counter(provider.paid)


@both_providers
@pytest.mark.parametrize("moment", ["sending", "waiting", "collecting"])
@pytest.mark.parametrize("probed", [[], DOCS[:1]], ids=["in the probe", "after it"])
def test_a_stopped_run_resumes_its_batch(run, provider, monkeypatch, model, moment, probed):
    run(probed, *model, "--batch")
    keep_reply, kept = Database.keep_reply, []

    def keep_three_replies(*arguments):
        if len(kept) == 3:
            interrupt()
        kept.append(keep_reply(*arguments))

    with monkeypatch.context() as patch:
        if moment == "sending":
            patch.setattr(jobs.BatchJobs, "_record_ids", interrupt)
        elif moment == "waiting":
            provider.running = True
            patch.setattr(time, "sleep", interrupt)
        else:
            patch.setattr(Database, "keep_reply", keep_three_replies)
        assert run(DOCS, *model, "--batch").code == 130
    provider.running = False
    refused = run(DOCS, *model)
    assert refused.code == 2 and "--batch" in refused.err
    assert [line["samples_valid"] for line in run(DOCS, *model, "--batch").lines] == [5] * 8
    assert len(provider.batches) == 2 and Counter(provider.paid) == EACH_ONCE
    assert run(DOCS[-1:], *model, "--samples", 6).code == 0 and len(provider.paid) == 41


@both_providers
def test_a_batch_whose_response_was_lost_is_not_made_twice(run, provider, model):
    provider.lost_responses = 1
    assert run(DOCS, *model, "--batch").code == 0 and len(provider.batches) == 2


def test_a_batch_that_is_gone_can_be_abandoned(run, provider, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(jobs.BatchJobs, "_finish", interrupt)
        run(DOCS, *GPT, "--batch")
    provider.batches.clear()
    assert "--abandon-batches" in run(DOCS, *GPT, "--batch").err
    assert run(DOCS, *GPT, "--batch", "--abandon-batches").code == 0


def test_batches_are_cut_to_size_and_to_the_queue(run, provider, monkeypatch):
    monkeypatch.setattr(jobs, "MAX_REQUESTS", 5)
    provider.refuse_batch = lambda lines: "token_limit_exceeded" if len(lines) > 2 else None
    assert run(DOCS, *GPT, "--batch").code == 0
    assert Counter(provider.paid) == EACH_ONCE and not provider.files


def test_a_batch_that_is_turned_down_stops_the_run(run, provider, store):
    provider.refuse_batch = lambda lines: "model_not_found"
    ran = run(DOCS, *GPT, "--batch")
    assert ran.code == 2 and "model_not_found" in ran.err
    assert len(provider.batches) == 1 and not store._database.batches()


@pytest.mark.parametrize("batch", [[], ["--batch"]], ids=str)
def test_the_copies_of_a_greedy_server_are_drawn_again_and_never_reused(run, provider, monkeypatch, batch):
    def answer_greedily(path, body):
        provider.requests.append(body)
        data = model_data(number_in(body), wrong="temperature" in body)
        return 200, reply_body(api_at(path), body | {"logprobs": False}, [Answer(data)] * body.get("n", 1))

    monkeypatch.setattr(provider, "answer", answer_greedily)
    options = ["--model", "openai:local", "--concurrency", 1, *batch]
    lines = run(DOCS, *options).lines
    if batch:
        assert [number_in(body) for body in provider.requests if body.get("n") == 5] == [1]
    requests = len(provider.requests)
    lines += run(DOCS, *options, "--samples", 4).lines
    assert all(line["fields"]["total"]["signals"]["agreement"] < 1 for line in lines)
    assert len(provider.requests) == requests


def test_a_line_separator_in_a_reply_does_not_split_it(run, provider):
    provider.rule = lambda body: Answer({"vendor": "A\u2028B", "total": 1})
    assert run(DOCS[:1], *GPT, "--batch").lines[0]["data"]["vendor"] == "A\u2028B"


def test_a_server_that_ignores_n_takes_one_more_round(run, provider, monkeypatch):
    answer = provider.answer
    monkeypatch.setattr(provider, "answer", lambda path, body: answer(path, body | {"n": 1}))
    assert [line["samples_valid"] for line in run(DOCS, *GPT, "--batch").lines] == [5] * 8
    assert (len(provider.batches), Counter(provider.paid)) == (3, EACH_ONCE)
