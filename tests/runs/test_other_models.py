"""`--model` given more than once, live and in batches, and recorded samples that name their models."""

import json
import threading
from collections import Counter

import pytest

import llmconf
from llmconf.runs import run as run_documents
from llmconf.testing import REFUSED, Answer, Fault
from tests.runs.provider import SCHEMA, invoice, model_data, number_in

FIRST, SECOND = "gpt-4o", "claude-sonnet-4-5"
ONE = ("--model", f"openai:{FIRST}")
BOTH = (*ONE, "--model", f"anthropic:{SECOND}")
DOCUMENTS = [invoice(number) for number in range(1, 7)]

live_and_batch = pytest.mark.parametrize("mode", [(), ("--batch",)], ids=["live", "batch"])


def asked(provider):
    """Count the requests to each model since the last count."""
    counts = Counter(body["model"] for body in provider.requests)
    provider.requests.clear()
    return dict(counts)


def second_answers(provider, answer):
    provider.rule = lambda body: answer if body["model"] == SECOND else None


def models_of(store, line):
    return [sample.model for sample in store.get(line["id"]).samples]


def failures(ran):
    return sum("other_model_failed" in line["warning_codes"] for line in ran.lines)


@live_and_batch
def test_each_other_model_gives_one_sample_and_nothing_is_paid_twice(run, provider, store, mode):
    ran = run(DOCUMENTS, *BOTH, *mode)
    assert (ran.code, asked(provider)) == (0, {FIRST: 6, SECOND: 6})
    assert [models_of(store, line) for line in ran.lines] == [[FIRST] * 5 + [SECOND]] * 6
    assert not any(line["warning_codes"] for line in ran.lines)
    assert run(DOCUMENTS, *BOTH, *mode).lines == ran.lines
    assert run(DOCUMENTS, *ONE, *mode).code == 0
    assert asked(provider) == {}


@live_and_batch
@pytest.mark.parametrize("samples", ["5", "auto"])
def test_adding_a_model_to_a_finished_run_pays_only_for_it(run, provider, store, mode, samples):
    alone = run(DOCUMENTS, *ONE, *mode, "--samples", samples)
    asked(provider)
    both = run(DOCUMENTS, *BOTH, *mode, "--samples", samples)
    assert asked(provider) == {SECOND: 6}
    assert models_of(store, both.lines[0]) == [FIRST] * (5 if samples == "5" else 1) + [SECOND]
    assert both.lines[0]["calibration"]["pipeline"] != alone.lines[0]["calibration"]["pipeline"]


def test_a_run_and_the_wrapper_share_a_pipeline(run, provider):
    from anthropic import Anthropic
    from openai import OpenAI

    with OpenAI() as first, Anthropic() as second:
        result = llmconf.wrap(first, also_ask=[(second, SECOND)]).extract(SCHEMA, "Invoice 1", model=FIRST)
    assert run(DOCUMENTS[:1], *BOTH).lines[0]["calibration"]["pipeline"] == result.calibration.pipeline


def test_a_documents_models_are_asked_at_the_same_time(run, provider, monkeypatch):
    monkeypatch.setattr("llmconf.runs._limiter._HEAD_START", 3600)
    both_in_flight = threading.Barrier(2, timeout=30)

    def wait_for_the_other(body):
        both_in_flight.wait()

    provider.rule = wait_for_the_other
    ran = run(DOCUMENTS[:1], *BOTH)
    assert (ran.code, failures(ran), both_in_flight.broken) == (0, 0, False)


@live_and_batch
def test_auto_asks_the_other_model_before_a_repeat(run, provider, store, mode):
    disagreeing = Answer(model_data(2, wrong=True))
    provider.rule = lambda body: disagreeing if (body["model"], number_in(body)) == (SECOND, 2) else None
    ran = run(DOCUMENTS[:3], *BOTH, *mode, "--samples", "auto")
    agreed = [FIRST, SECOND]
    assert [models_of(store, line) for line in ran.lines] == [agreed, [*agreed, FIRST], agreed]
    assert asked(provider) == {FIRST: 4, SECOND: 3}


@live_and_batch
@pytest.mark.parametrize("status", [400, 401, 404])
def test_a_failing_model_costs_only_its_signal_and_is_asked_again_later(run, provider, mode, status):
    provider.rule = lambda body: Fault(status) if body["model"] == "gpt-4o-mini" else None
    models = (*ONE, "--model", "openai:gpt-4o-mini")
    failed = run(DOCUMENTS, *models, *mode)
    assert (failed.code, failures(failed)) == (0, 6)
    assert ("is not asked again in this run" in failed.err) == (status != 400)
    provider.rule = lambda body: None
    asked(provider)
    mended = run(DOCUMENTS, *models, *mode)
    assert (failures(mended), FIRST in asked(provider)) == (0, False)
    assert mended.lines[0]["calibration"]["pipeline"] == failed.lines[0]["calibration"]["pipeline"]


@live_and_batch
def test_a_refusal_is_not_paid_for_again(run, provider, mode):
    second_answers(provider, REFUSED)
    ran = run(DOCUMENTS, *BOTH, *mode)
    assert (failures(ran), asked(provider)) == (6, {FIRST: 6, SECOND: 6})
    assert (run(DOCUMENTS, *BOTH, *mode).lines, asked(provider)) == (ran.lines, {})


def test_a_failing_first_model_fails_the_document_and_keeps_the_others_reply(run, provider):
    provider.rule = lambda body: Fault(400, param="model") if body["model"] == FIRST else None
    assert run(DOCUMENTS[:1], *BOTH).lines[0]["data"] is None
    provider.rule = lambda body: None
    asked(provider)
    assert (run(DOCUMENTS[:1], *BOTH).code, asked(provider)) == (0, {FIRST: 1})


def test_a_missing_key_or_price_of_any_model_stops_the_run_before_it_pays(run, provider, monkeypatch):
    assert "none for anthropic:odd" in run(DOCUMENTS, *ONE, "--model", "anthropic:odd", "--max-cost", 1).err
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    assert "set ANTHROPIC_API_KEY" in run(DOCUMENTS, *BOTH, "--max-cost", 1).err
    assert provider.requests == []


@pytest.mark.parametrize("batch", [False, True])
def test_the_limit_on_cost_covers_all_the_models(provider, store, batch):
    documents = [invoice(number) for number in range(1, 13)]
    options = {"model": ["openai:a", "anthropic:b"], "price": [(1, 1), (100, 100)], "batch": batch}
    limit = 0.1 if batch else 0.2
    results, done = run_documents(documents, SCHEMA, store, max_cost=limit, max_tokens=200, **options), []
    with pytest.raises(llmconf.runs.CostLimit), results:
        done.extend(results)
    assert done and results.cost <= limit
    assert all(item.result.samples_valid == 6 for item in done)
    with run_documents(documents, SCHEMA, store, max_tokens=200, **options) as rest:
        total = sum(item.result.usage.cost for item in rest)
    assert asked(provider) == {"a": 12, "b": 12}
    assert results.cost + rest.cost == pytest.approx(total)


def test_the_estimate_counts_what_each_model_lacks(run, provider):
    def estimate(*options):
        return run(DOCUMENTS, *options, "--dry-run", "--json").lines[0]

    second_alone = estimate("--model", f"anthropic:{SECOND}", "--samples", 1)["cost"]
    both = estimate(*BOTH)
    assert (both["requests"], both["cost"]) == (12, pytest.approx(estimate(*ONE)["cost"] + second_alone))
    assert f"anthropic:{SECOND} $" in run(DOCUMENTS, *BOTH, "--dry-run").out
    auto = estimate(*BOTH, "--samples", "auto")
    assert auto["most"] == pytest.approx(4 * auto["cost"] + second_alone, rel=0.02)
    run(DOCUMENTS, *ONE)
    assert estimate(*BOTH)["cost_by_model"] == {f"openai:{FIRST}": 0, f"anthropic:{SECOND}": second_alone}


@pytest.mark.parametrize("prices", [["0,0"], ["odd=0,0"], ["openai:odd=0,0"], ["2.5,10", "0,0"]])
def test_a_price_is_for_the_model_that_it_names_or_that_the_list_lacks(run, provider, prices):
    options = [part for price in prices for part in ("--price", price)]
    costs = run(DOCUMENTS, *ONE, "--model", "openai:odd", *options, "--dry-run", "--json").lines[0]
    listed = run(DOCUMENTS, *ONE, "--dry-run", "--json").lines[0]["cost"]
    assert costs["cost_by_model"] == {f"openai:{FIRST}": pytest.approx(listed), "openai:odd": 0}


def test_an_option_is_for_the_first_model_unless_it_names_another(run, provider):
    options = ["--option", "reasoning_effort=low", "--option", f"{SECOND}:top_k=5", "--api", "responses"]
    run(DOCUMENTS[:1], *BOTH, *options, "--samples", 1, "--temperature", 1.5, "--max-tokens", 300)
    second, first = sorted(provider.requests, key=lambda body: body["model"])
    names = ("reasoning_effort", "top_k", "temperature", "max_tokens", "max_output_tokens")
    assert [first.get(name) for name in names] == ["low", None, 1.5, None, 300]
    assert [second.get(name) for name in names] == [None, 5, 1, 300, None]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (ONE, "is given twice"),
        (("--model", "claude"), "--model must be"),
        (("--option", "other:seed=1"), "--option names other"),
        (("--price", "other=1,2"), "--price names other"),
        (("--price", "1,2") * 3, "once for each --model"),
        (("--price", "1,2", "--price", f"{FIRST}=1,2"), "in every --price"),
    ],
)
def test_bad_options_are_refused(run, provider, options, message):
    ran = run(DOCUMENTS, *BOTH, *options)
    assert message in ran.err and ran.code and provider.requests == []


def test_replay_compares_one_model_with_two(run, cli, provider):
    run(DOCUMENTS, *ONE)
    asked(provider)
    comparison = json.loads(cli("replay", "--doc-class", "Invoice", *BOTH, "--json").out)["comparison"]
    assert (comparison["documents"], comparison["changed"]) == (6, ["model"])
    assert comparison["new"]["pipeline"]["model"] == f"{FIRST} with {SECOND}@127.0.0.1"
    assert asked(provider) == {SECOND: 6}


def named(*models):
    return [{"content": json.dumps(invoice(1)["truth"]), "model": model} for model in models]


def test_recorded_samples_have_one_pipeline_whatever_their_order_and_whichever_is_missing(run):
    selections = ["aaaaab", "baaaaa", "aaaaa", "b", [None] * 5]
    lines = run(
        [invoice(number) | {"samples": named(*models)} for number, models in enumerate(selections)]
    ).lines
    assert [line["samples_drawn"] for line in lines] == [6, 6, 5, 1, 5]
    versions = {line["calibration"]["pipeline"] for line in lines}
    versions |= {llmconf.score(SCHEMA, "Total", named(*models)).calibration.pipeline for models in selections}
    assert len(versions) == 1


@pytest.mark.parametrize(("n_samples", "used"), [(2, "aab"), ("auto", "ab")])
def test_fewer_recorded_samples_keep_the_other_model(store, n_samples, used):
    result = llmconf.score(SCHEMA, "Total", named(*"aaaab"), n_samples=n_samples, store=store)
    assert "".join(sample.model for sample in store.get(result.id).samples) == used
