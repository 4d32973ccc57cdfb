"""Made-up invoices, as two OCR engines read them and a model copies the first reading."""

import json
import random

import llmconf

SCHEMA = {
    "title": "Invoice",
    "type": "object",
    "properties": {"seller": {"type": "string"}, "total": {"type": "number"}},
    "required": ["seller", "total"],
}
SYLLABLES = ["mar", "len", "ko", "dri", "sta", "vel", "nor", "bi", "tum", "ash", "wick", "pol"]


def name(draw):
    return "".join(draw.sample(SYLLABLES, 3)).title()


def misread(amount, draw):
    position = draw.choice([0, 1, 3, 4])
    digit = draw.choice([other for other in "123456789" if other != amount[position]])
    return amount[:position] + digit + amount[position + 1 :]


def invoice(number, first_errs=0.3, second_errs=0.0):
    """The document, its samples and the truth. Every sample copies the first reading."""
    draw = random.Random(number)
    seller, total = f"{name(draw)} {name(draw)} Ltd", f"{draw.randrange(1000, 9999) / 100:.2f}"
    body = [f"{name(draw)} {name(draw)} {draw.randrange(10**5)}" for _ in range(4)]
    first = misread(total, draw) if draw.random() < first_errs else total
    second = misread(total, draw) if draw.random() < second_errs else total
    text = "\n".join([seller, f"Invoice {number}", *body, f"Total: {first}", "Thank you"])
    reading = "\n".join([seller, f"Invoice {number}", *body, "Total", second, "Thank you."])
    samples = [json.dumps({"seller": seller, "total": float(first)})] * 2
    document = llmconf.Document(text, readings=[llmconf.Document(reading)])
    return document, samples, {"seller": seller, "total": float(total)}


def label(store, numbers, schema=SCHEMA, with_readings=True, **rates):
    for number in numbers:
        document, samples, truth = invoice(number, **rates)
        result = llmconf.score(schema, document if with_readings else document.text, samples, store=store)
        store.record_outcome(result.id, truth=truth, source="gold")


def fitted(numbers, **options):
    store = llmconf.Store(":memory:")
    label(store, numbers, **options)
    store.fit()
    store.set_threshold("Invoice", max_error=0.1, audit_rate=1e-9)
    return store
