"""Near copies are one piece of evidence, and documents that share a template are many."""

import json
import random
import string

import numpy as np
import pytest

import llmconf
from llmconf._documents.original import OriginalFile
from llmconf._schema import compile_schema
from llmconf._signals.copies.index import group_copies
from llmconf.calibration._model.calibrator import Calibrator
from llmconf.store._fingerprints import fingerprint_of
from llmconf.store._records import Outcome
from tests.synthetic.copies import rescan, stamped

PROPERTIES = {
    "party": {"type": "string"},
    "date": {"type": "string", "format": "date"},
    "total": {"type": "number"},
    "paid": {"type": "boolean"},
}
SCHEMA = {"title": "Invoice", "type": "object", "properties": PROPERTIES}


def prose(seed, count):
    draw = random.Random(seed)
    return " ".join("".join(draw.choices(string.ascii_lowercase, k=draw.randint(3, 8))) for _ in range(count))


TERMS = prose("terms", 60)


def invoice(party="Larkham Bakery", month=1, total=27.8, number=1001, paid=False):
    text = (
        f"Oast House Stores\nTel 555-0100, VAT 881 2345 67\nInvoice {number} of {month:02}/15/2026\n"
        f"To {party}\nTotal {total:.2f}\nPaid [{'x' if paid else ' '}]\n{TERMS}"
    )
    return text, {"party": party, "date": f"2026-{month:02}-15", "total": total, "paid": paid}


def numbered(number):
    return invoice(prose(number, 2), 1 + number % 12, 10 + number * 1.25, 1000 + number)


def count_groups(documents, schema=SCHEMA):
    root = compile_schema(schema).root
    fingerprints = []
    for text, truth in documents:
        outcomes = {path: Outcome(path, True, None, "gold", 1) for path in truth}
        fingerprints.append(fingerprint_of(root, truth, outcomes, text, None))
    return len(set(group_copies(fingerprints)))


COPIES = {
    "white space": lambda text, _: text.replace(" ", "  ").replace("\n", "\r\n"),
    "no white space": lambda text, _: "".join(text.split()),
    "a stamp": stamped,
    "a header": lambda text, _: f"COPY\nScanned by the post room on 2026-12-01\n{text}",
    "noise": lambda text, draw: rescan(text, 0.02, draw),
    "lines in another order": lambda text, _: "\n".join(sorted(text.upper().splitlines())),
}


@pytest.mark.parametrize("change", COPIES)
def test_copies_are_found_among_many_documents_of_one_template(change):
    draw, originals = random.Random(0), [numbered(number) for number in range(150)]
    copies = [(COPIES[change](text, draw), truth) for text, truth in originals]
    assert 150 <= count_groups(originals + copies) <= (153 if change == "noise" else 150)


def test_two_stamps_on_one_document():
    text, truth = invoice()
    assert count_groups([(f"Fax {minute}:00 no. 4{minute}\n{text}", truth) for minute in (11, 12)]) == 1


STAMPS = {
    "mid-page": lambda text, day: text.replace("Total", f"RECEIVED 2026-03-{day} by clerk {day}\nTotal"),
    "a footer": lambda text, day: f"{text}\nPrinted 2026-03-{day} 10:{day}\nPage 1 of 1",
    "under a fax line": lambda text, day: f"FAX\nSent 2026-03-{day}\n{text}",
    "in two lines": lambda text, day: text.replace("Total", f"** SCANNED **\n{day} Mar 2026\nTotal"),
}


@pytest.mark.parametrize("stamp", STAMPS)
def test_a_stamp_is_known_by_its_first_word_wherever_it_is(stamp):
    originals = map(numbered, range(40))
    copies = [(STAMPS[stamp](text, day), truth) for text, truth in originals for day in (20, 21)]
    assert count_groups(copies) == 40


@pytest.mark.parametrize("stamp", STAMPS)
@pytest.mark.parametrize("kind", ["monthly invoices", "monthly invoices, of which only the total is read"])
def test_stamps_do_not_join_monthly_invoices(stamp, kind):
    months = map(SEPARATE[kind], range(1, 13))
    assert count_groups([(STAMPS[stamp](text, 20), truth) for text, truth in months]) == 12


def schema_with(field):
    return SCHEMA | {"properties": PROPERTIES | {field: {"type": "string"}}}


@pytest.mark.parametrize("field", ["number", "invoice_no", "InvoiceNumber", "invoiceID"])
def test_the_documents_own_number_shows_a_copy_whatever_its_stamp_says(field):
    copies = []
    for number in range(1000, 1040):
        text, truth = invoice(number=number)
        for day in (20, 21):
            stamp = f"Eingang {day}.03.2026 um 10:{day}"
            copies.append((text.replace("Total", f"{stamp}\nTotal"), truth | {field: str(number)}))
    assert count_groups(copies, schema_with(field)) == 40


@pytest.mark.parametrize("field", ["account_number", "phone", "customerId"])
def test_a_number_that_every_month_has_does_not_join_invoices(field):
    texts = [invoice(month=month, number=1000 + month)[0] for month in range(1, 13)]
    truth = {field: "555-0100", "total": 27.8}
    assert count_groups([(text, truth) for text in texts], schema_with(field)) == 12


SEPARATE = {
    "monthly invoices": lambda n: invoice(month=n, number=1000 + n),
    "monthly invoices, of which only the total is read": lambda n: (
        invoice(month=n, number=1000 + n)[0],
        {"total": 27.8},
    ),
    "titles that begin like a stamp": lambda n: (
        invoice(month=n, number=1000 + n)[0].replace("Invoice", "COPY\nInvoice" if n % 2 else "Copy invoice"),
        {"total": 27.8},
    ),
    "other parties": lambda n: invoice(party=prose(n, 2)),
    "other totals": lambda n: invoice(total=n),
    "one line": lambda n: (f"Pay Larkham Bakery {n}.00", {"party": "Larkham Bakery", "total": n}),
    "no text": lambda _: ("", {"total": 1}),
    "a contract": lambda n: (f"With {prose(n, 1)}\n{prose('contract', 900)}", {"party": prose(n, 1)}),
    "a number that the small print has too": lambda n: (
        f"{TERMS}\nMonths: {n}\nClauses {' '.join(map(str, range(13)))} {TERMS}",
        {"total": n},
    ),
}


@pytest.mark.parametrize("kind", SEPARATE)
def test_documents_that_share_a_template_stay_separate(kind):
    assert count_groups([SEPARATE[kind](number) for number in range(1, 13)]) == 12


def test_noisy_scans_of_monthly_invoices_stay_separate():
    draw, months = random.Random(0), [invoice(month=month, number=month) for month in range(1, 13)]
    assert count_groups([(rescan(text, 0.03, draw), truth) for text, truth in months]) == 12


def test_forms_that_differ_in_a_tick_stay_separate():
    assert count_groups([invoice(paid=True), invoice(paid=False)]) == 2


def test_a_chain_of_small_differences_does_not_join_a_template():
    words = prose("chain", 800).split()
    assert (
        count_groups([(" ".join(words[start : start + 100]), {"total": 1}) for start in range(0, 700, 10)])
        > 4
    )


def question(paper, number):
    counts = [paper * 100 + 11 * row for row in range(1, 5)]
    body = " ".join(f"{prose((paper * 10 + row), 30)} {count}" for row, count in enumerate(counts))
    return f"How many had {prose(-number - 0.5, 2)}?\n{body}", {"total": counts[number]}


def label(store, documents, **options):
    for text, truth in documents:
        result = llmconf.score(SCHEMA, text, [json.dumps(truth)], store=store, **options)
        store.record_outcome(result.id, corrected=truth, source="gold")


def test_questions_on_one_paper_are_one_unit_and_all_their_labels_count(store):
    label(store, [question(paper, number) for paper in range(12) for number in range(4)])
    (report,) = store.fit()
    assert (report.documents, report.fields) == (48, 48)
    assert "the 48 documents count as 12" in report.message


def test_copies_do_not_make_up_the_documents_that_a_fit_needs(store):
    label(
        store, [(text + "\n" * copy, truth) for text, truth in map(numbered, range(4)) for copy in range(4)]
    )
    (report,) = store.fit()
    assert not report.activated
    assert "the 16 documents count as 4" in report.message


def with_copies(numbers, count, seed=0):
    draw = random.Random(seed)
    return [(stamped(text, draw), truth) for text, truth in map(numbered, numbers) for _ in range(count)]


def test_copies_do_not_tighten_a_bound(store, tmp_path):
    label(store, with_copies(range(20), 4))
    store.fit()
    # Twenty documents without an error show a limit of 14%, and eighty would show 4%.
    assert not store.set_threshold("Invoice", max_error=0.1).qualifies
    assert store.set_threshold("Invoice", max_error=0.2).bound == pytest.approx(
        1 - 0.05 ** (1 / 20), abs=0.01
    )


def test_a_copy_does_not_give_away_a_label_that_is_pure_chance(store):
    draw = random.Random(0)
    for text, truth in with_copies(range(60), 2):
        result = llmconf.score(SCHEMA, text, [json.dumps(truth)], store=store)
        is_right = random.Random(truth["party"]).random() < 0.5
        store.record_outcome(result.id, corrected={"party": truth["party"] + ("" if is_right else " Ltd")})
        if draw.random() < 0.3:
            # This moves the later copies to other positions, and so to other folds if those were by position.
            label(store, [(prose(draw.random(), 9), {"total": 1})])
    store.fit()
    heldout = store._database.load_heldout(1)
    parties = heldout.field_scores()[heldout.field == "party"]
    assert np.corrcoef(parties.confidence, parties.correct)[0, 1] < 0.3


def test_copies_of_training_documents_cannot_replace_a_calibrator(store, monkeypatch):
    label(store, with_copies(range(15), 1))
    store.fit()
    monkeypatch.setattr("llmconf.training._cross_validation.train", lambda *_: Calibrator({"class": {}}))
    assert len(store._database.calibrator(1).report.training_keys) == 15
    label(store, with_copies(range(15), 1, seed=1) + with_copies([20], 3))
    (report,) = store.fit()
    assert "and the store has 1." in report.message
    heldout = store._database.load_heldout(1)
    assert (len(heldout.document_key), heldout.group_count) == (33, 16)
    # The calibrator has seen the originals, so the folds' stand-in, which gives 0.5, scores their copies.
    assert (heldout.confidence == 0.5).sum() == 30 * len(PROPERTIES)


def history_of(store, document, truth):
    return llmconf.score(SCHEMA, document, [json.dumps(truth)], store=store).fields["party"].signals.history


@pytest.mark.parametrize("change", COPIES)
def test_a_document_never_sees_the_history_of_its_copy(store, change):
    label(store, map(numbered, range(5)))
    text, truth = numbered(2)
    assert history_of(store, COPIES[change](text, random.Random(0)), truth) is None


def test_a_rescan_with_a_misread_value_does_not_see_it_either(store):
    label(store, [invoice(), numbered(3)])
    text, truth = invoice(party="Larkharn Bakery")
    assert history_of(store, text.replace(TERMS, rescan(TERMS, 0.03, random.Random(0))), truth) is None


def test_next_months_invoice_sees_the_history_of_the_last(store):
    label(store, [invoice()])
    text, truth = invoice(month=2, number=1002)
    assert history_of(store, text, truth) == 1
    assert history_of(store, text.replace(TERMS, rescan(TERMS, 0.05, random.Random(0))), truth) == 1


def test_two_readings_of_one_file_are_copies_whatever_their_texts(store):
    file, truth = OriginalFile(b"\x89PNG\r\n\x1a\n scan", "image/png"), invoice()[1]
    label(store, [(llmconf.Document("Larkham Bakery", file=file), truth), numbered(3)])
    assert history_of(store, llmconf.Document("quite another reading", file=file), truth) is None
    assert history_of(store, "quite another reading", truth) == 1


def test_a_stamped_copy_of_a_short_form_does_not_see_the_corrections_of_the_other():
    schema = {"title": "Form", "type": "object", "properties": {"order": {"type": "string"}}}
    form = "Order form of Larkham Bakery\norder 40170\nshelf 41171\nvan 42172\nReceived 2026-03-01 no "
    with llmconf.Store(":memory:") as store:
        first = llmconf.score(schema, form + "7", ['{"order": "41171"}'], store=store)
        store.record_outcome(first.id, corrected={"order": "unknown"})
        second = llmconf.score(schema, form + "8", ['{"order": "41171"}'], store=store)
    assert second.fields["order"].signals.history is None
