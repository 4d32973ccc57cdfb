"""Where all samples agree, only the text can tell a right value from a wrong one. A fit must learn that."""

import json
import random

import llmconf
from tests.signals.support import DATE, NUMBER, TEXT, schema

HOMES = ["Rent", "Own", "Other"]
SYMBOLS = {"EUR": "€", "GBP": "£", "INR": "₹", "PLN": "zł"}
SCHEMA = schema(
    currency={"enum": list(SYMBOLS)}, paid=DATE, home=TEXT, smoker={"type": "boolean"}, revenue=NUMBER
)
ERROR_RATE = 0.2


def document(rng):
    """Return a text, its truth, and a model's answer in which some values are wrong."""
    currency, other_currency = rng.sample(list(SYMBOLS), 2)
    home, other_home = rng.sample(HOMES, 2)
    day, other_day = rng.sample(range(2, 30), 2)
    smoker, revenue = rng.random() < 0.5, rng.randrange(101, 999)
    box = {True: "☒", False: "☐"}
    lines = [
        " ".join(f"{rng.getrandbits(32):x}" for _ in range(12)),
        "Period 1 Mar 2031 to 31 Mar 2031",
        f"{day} Mar  Transfer  {rng.randrange(10, 99)}.50 {SYMBOLS[currency]}",
        "Home: " + " ".join(f"{box[option == home]} {option}" for option in HOMES),
        f"Smoker: {box[smoker]} Yes {box[not smoker]} No",
        f"Revenue {revenue / 10} million",
    ]
    values = {
        "currency": (currency, other_currency),
        "paid": (f"2031-03-{day:02}", f"2031-03-{other_day:02}"),
        "home": (home, other_home),
        "smoker": (smoker, not smoker),
        "revenue": (revenue * 10**5, revenue * 10**6),
    }
    truth = {name: pair[0] for name, pair in values.items()}
    return "\n".join(lines), truth, {name: pair[rng.random() < ERROR_RATE] for name, pair in values.items()}


def test_right_values_are_accepted_and_wrong_ones_go_to_review(tmp_path):
    rng, store = random.Random(0), llmconf.Store(tmp_path / "store.db")

    def scored():
        text, truth, answer = document(rng)
        return llmconf.score(SCHEMA, text, [json.dumps(answer)] * 3, store=store, doc_class="Form"), truth

    for _ in range(200):
        result, truth = scored()
        store.record_outcome(result.id, truth=truth, source="gold")
    store.fit()
    store.set_threshold("Form", max_error=0.05)

    right, wrong = [], []
    for _ in range(60):
        result, truth = scored()
        for name, field in result.fields.items():
            (right if field.value == truth[name] else wrong).append(field)
    assert min(field.confidence for field in right) > 0.9
    assert all(field.decision == "accept" or field.audit for field in right)
    assert max(field.confidence for field in wrong) < 0.2
