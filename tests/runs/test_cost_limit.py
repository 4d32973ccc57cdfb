"""`max_cost` is judged by the bill of a server whose replies differ greatly in length."""

import json
import random
import threading
import time

import pytest

from llmconf import runs
from llmconf.testing import Fault
from tests.runs.provider import SCHEMA, invoice, number_in

GPT, CLAUDE = "openai:gpt-4o-mini", "anthropic:claude-haiku-4-5"
PRICE = (2.0, 10.0)
SHORT, LONG = 60, 15_000
COUNT = 60


def bill(provider, monkeypatch, tokens_of_sample, *, batch=False):
    """Have the server charge so many tokens for a document's sample. Returns the cost of each reply."""
    answer, costs = provider.answer, []

    def answer_and_charge(path, body):
        status, reply = answer(path, body)
        if status != 200:
            return status, reply
        sent = len(json.dumps(body)) // 3
        received = body.get("n", 1) * tokens_of_sample(number_in(body))
        costs.append((sent * PRICE[0] + received * PRICE[1]) / 1e6 / (2 if batch else 1))
        names = (
            ("prompt_tokens", "completion_tokens") if "chat" in path else ("input_tokens", "output_tokens")
        )
        return status, reply | {"usage": dict(zip(names, (sent, received), strict=True))}

    monkeypatch.setattr(provider, "answer", answer_and_charge)
    return costs


def run_to_limit(documents, store, **options):
    results = []
    with pytest.raises(runs.CostLimit):
        results.extend(runs.run(documents, SCHEMA, store, price=PRICE, **options))
    return results


def sample_lengths(order):
    lengths = [SHORT] * (COUNT // 2) + [LONG] * (COUNT // 2)
    if order == "long first":
        lengths.reverse()
    elif order != "short first":
        random.Random(order).shuffle(lengths)
    return lengths


@pytest.mark.parametrize(
    ("order", "options"),
    [
        ("short first", {"model": GPT}),
        ("short first", {"model": GPT, "batch": True}),
        ("short first", {"model": GPT, "api": "responses", "n_samples": 2, "max_tokens": LONG}),
        ("short first", {"model": CLAUDE, "n_samples": 3}),
        ("short first", {"model": CLAUDE, "n_samples": "auto"}),
        ("long first", {"model": CLAUDE, "n_samples": 2, "batch": True}),
        (1, {"model": GPT, "n_samples": 2}),
        (2, {"model": "openai:unlisted", "n_samples": 2}),
        (3, {"model": CLAUDE, "n_samples": 2, "batch": True}),
    ],
    ids=str,
)
def test_only_the_last_reply_can_pass_the_limit(provider, store, monkeypatch, order, options):
    costs = bill(provider, monkeypatch, sample_lengths(order).__getitem__, batch=options.get("batch"))
    provider.rule = lambda body: time.sleep(0.005)
    run_to_limit(map(invoice, range(COUNT)), store, max_cost=2, **options)
    assert 1.5 <= sum(costs) <= 2 + max(costs)


@pytest.mark.parametrize("batch", [False, True])
def test_a_reply_as_long_as_the_one_before_does_not_pass_the_limit(provider, store, monkeypatch, batch):
    costs = bill(provider, monkeypatch, lambda number: SHORT if number < 30 else 3_000, batch=batch)
    run_to_limit(map(invoice, range(COUNT)), store, model=GPT, max_cost=1, batch=batch, concurrency=1)
    assert 0.8 <= sum(costs) <= 1


def test_long_inputs_after_short_ones_stay_within_the_limit(provider, store, monkeypatch):
    costs = bill(provider, monkeypatch, lambda number: 10)
    documents = [invoice(number) for number in range(COUNT)]
    for document in documents[20:]:
        document["text"] += "\n請求書 12 34" * 2_000
    run_to_limit(documents, store, model=GPT, max_tokens=10, max_cost=0.3)
    assert 0.2 <= sum(costs) <= 0.3 + max(costs)


def test_a_length_limit_that_the_server_ignores_is_not_relied_on(provider, store, monkeypatch):
    costs = bill(provider, monkeypatch, sample_lengths("short first").__getitem__)
    run_to_limit(map(invoice, range(COUNT)), store, model=GPT, n_samples=2, max_tokens=20, max_cost=2)
    assert sum(costs) <= 2 + max(costs)


def test_a_document_that_the_limit_does_not_cover_leaves_the_earlier_ones_their_turn(provider, store):
    documents = [invoice(number) for number in range(12)]
    documents[10]["text"] += "\nRye loaf" * 100_000
    results = run_to_limit(documents, store, model=CLAUDE, n_samples="auto", max_cost=0.2)
    assert [result.document_id for result in results] == [f"d{number}" for number in range(10)]


def test_retries_of_replies_that_were_lost_count_against_the_limit(provider, store, monkeypatch):
    costs = bill(provider, monkeypatch, lambda number: 1_000)
    answer = provider.answer

    def lose_later_replies(path, body):
        status, reply = answer(path, body)
        return (504, {}) if len(costs) > 1 else (status, reply)

    monkeypatch.setattr(provider, "answer", lose_later_replies)
    run_to_limit(map(invoice, range(10)), store, model=GPT, max_cost=0.3)
    assert 0.2 <= sum(costs) <= 0.3


def test_a_refused_request_costs_nothing_of_the_limit(provider, store, monkeypatch):
    costs = bill(provider, monkeypatch, lambda number: 1_000)
    provider.rule = lambda body: Fault(429) if len(provider.requests) % 2 else None
    run_to_limit(map(invoice, range(10)), store, model=GPT, max_cost=0.3)
    assert len(costs) == 5


@pytest.mark.parametrize("options", [{"max_cost": 20}, {"max_cost": 1, "max_tokens": 500}], ids=str)
def test_a_generous_limit_fills_every_slot(provider, store, options):
    all_in_flight, messages = threading.Barrier(16), []

    def wait_for_the_others(body):
        if provider.paid:
            all_in_flight.wait(20)

    provider.rule = wait_for_the_others
    documents = map(invoice, range(17))
    list(runs.run(documents, SCHEMA, store, model=GPT, price=PRICE, on_message=messages.append, **options))
    assert not all_in_flight.broken and not messages


def test_a_run_that_is_held_back_says_once_what_would_help(provider, store):
    messages = []
    documents = map(invoice, range(10))
    list(runs.run(documents, SCHEMA, store, model=GPT, max_cost=0.01, batch=True, on_message=messages.append))
    assert sum("--max-tokens" in message for message in messages) == 1
