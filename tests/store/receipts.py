"""Synthetic receipts through the real scorer. About one total in six is misread."""

import json
import random

import llmconf
from tests.store.records import SCHEMA


def score_receipt(store, number):
    """Returns the result and the truth."""
    rng = random.Random(number)
    rows = [{"name": name, "price": rng.randrange(100, 999) / 100} for name in ("Rye loaf", "Seed cake")]
    vendor, date = rng.choice(["Larkham Bakery", "Café Zoë"]), f"2026-03-{rng.randint(13, 28)}"
    total = round(sum(row["price"] for row in rows), 2)
    truth = {"vendor": vendor, "date": date, "total": total, "ship_to": None, "items": rows}
    lines = [vendor, date, *(f"{row['name']} {row['price']:.2f}" for row in rows), f"Total {total:.2f}"]
    totals = [total + 20, total + 20, total + 30] if rng.random() < 1 / 6 else [total] * 3
    samples = [json.dumps(truth | {"total": read}) for read in totals]
    return llmconf.score(SCHEMA, "\n".join(lines), samples, store=store, document_id=f"{number:04}"), truth


def fit_and_route(store, documents, **policy):
    for number in range(documents):
        result, truth = score_receipt(store, number)
        store.record_outcome(result.id, truth=truth, source="gold")
    store.fit()
    assert store.set_threshold("Receipt", **policy).qualifies
