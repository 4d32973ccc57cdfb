"""Answering on the page in real Chromium: keys, the mouse, rows, dicts and unions."""

import pytest

import llmconf
from llmconf.result import Alternative
from tests.review.documents import BY_CARD, PAYMENT, all_but, answers, placed, schema_of, span_of, stored
from tests.store.receipts import fit_and_route, score_receipt
from tests.store.records import RAW, ROW, make_record, saved

expect = pytest.importorskip("playwright.sync_api").expect


def with_alternatives(database, **options):
    record = placed(**options)
    record.result.fields["vendor"].alternatives = [Alternative("Lark Bakery", 2)]
    record.result.fields["date"].alternatives = [Alternative("2026-03-16", 2)]
    return stored(database, record)


def test_a_whole_document_by_keyboard(tmp_db, open_page):
    name = with_alternatives(tmp_db, accepted=["items[0].name"], audited=["total"])
    page = open_page()
    page.keys("Enter", "F1", ["27.8O"], "Enter")
    page.shows("is not a number")
    page.keys("Backspace", ["5"], "Enter")
    page.shows("Saved total")
    expect(page["body"]).not_to_contain_text("%")
    page.keys("Enter", "Alt+r", "Control+z")
    page.shows("Undid: Removed items › row 1")
    page.keys("Enter", "Shift+Enter")
    page.shows("Is any row missing?")
    page.keys(["Bun"], "Tab", ["1.50"], "Enter")
    page.shows("1 row added")
    expect(page["#left"]).to_have_text("Queue: 0 fields in 0 documents")
    page.keys("Enter", "Enter")
    page.shows("Nothing is left")

    outcomes = tmp_db.get_labelled(name).outcomes
    assert {o.path: (o.truth, o.missing, o.weight) for o in outcomes.values() if not o.correct} == {
        "date": ("2026-03-16", (), 1),
        "total": (27.85, (), 50),
        "items": (None, [{"name": "Bun", "price": 1.5}], 1),
    }
    assert len(outcomes) == 8 and "items[0].name" not in outcomes
    assert {outcome.reviewer for outcome in outcomes.values()} == {page["#reviewer"].text_content()}


def test_the_next_fit_uses_the_answers_with_their_weights(tmp_db, open_page):
    store = llmconf.Store(tmp_db.name)
    fit_and_route(store, 30, review_cost=1, error_cost=5, audit_rate=0.25)
    for number in range(30, 300):
        result, truth = score_receipt(store, number)
        in_review = [path for path, field in result.fields.items() if field.decision == "review"]
        if result.raw != truth and "total" in in_review and result.fields["items"].audit:
            break
        store.forget(result.document_id)
    audits = sum(field.audit for field in result.fields.values())

    page = open_page()
    typed = {"total": [[str(truth["total"])]], "items": [["Bun"], "Tab", ["1.50"]]}
    for done, path in enumerate(sorted(in_review, key=lambda path: path == "items"), 1):
        expect(page["body"]).not_to_contain_text("audit", ignore_case=True)
        page.keys(*typed.get(path, []), "Enter")
        expect(page["#here"]).to_have_text(f"{len(in_review) - done} of {len(in_review)} left")

    (report,) = store.fit()
    heldout = store._database.load_heldout(report.version)
    assert (report.documents, report.fields) == (31, 30 * 9 + len(in_review))
    assert sorted(heldout.weight) == [1] * (report.fields - audits) + [4] * audits
    assert heldout.field[(heldout.weight == 4) & (heldout.correct == 0)].tolist() == ["items"]
    assert store._database.get_labelled(result.id).outcomes["total"].truth == truth["total"]


def test_markup_is_shown_as_text_and_spans_count_code_points(tmp_db, open_page):
    markup = "<img src=x onerror=alert(1)></pre>"
    record = make_record(
        markup, raw=RAW | {"vendor": markup, "total": 2**70 + 1}, text=f"😀😀 {markup} 😀 end"
    )
    vendor = record.result.fields["vendor"]
    vendor.span, vendor.reasons = (3, 3 + len(markup)), [markup]
    vendor.alternatives = [Alternative(markup, 1, sources=[markup], span=(4, 7))]
    tmp_db.save(record)
    page = open_page()
    assert "".join(page["mark.now"].all_text_contents()) == markup
    assert page["#text"].text_content() == record.document.text
    expect(page["#fields"]).to_contain_text(str(2**70 + 1))
    assert page["img"].count() == 0


@pytest.mark.parametrize("size", [(640, 400), (683, 330), (360, 640)])
def test_the_value_and_the_button_are_in_view_in_a_small_window(tmp_db, open_page, size):
    record = placed()
    vendor = record.result.fields["vendor"]
    vendor.alternatives = [Alternative(f"Larkham Bakery and Tea Room {n}", 1) for n in range(2)]
    vendor.reasons = ["it differs slightly from a value that reviewers have confirmed"] * 3
    tmp_db.save(record)
    page = open_page(size=size)
    for selector in ("#label", "#value span", "#typed", "button.primary"):
        expect(page[selector]).to_be_in_viewport(ratio=0.99)
    expect(page["#value"]).to_have_text("Larkham Bakery")


def test_text_that_was_typed_for_one_field_is_never_saved_to_another(tmp_db, open_page):
    name = with_alternatives(tmp_db)
    page = open_page()
    page.keys(["Lark"])
    page[".choice"].click()
    page.keys("Enter", ["9"])
    page.cell("Rye loaf").click()
    page.keys("Enter")
    assert answers(tmp_db, name) == {
        "vendor": "Lark Bakery",
        "date": "2026-03-15",
        "items[0].name": "Rye loaf",
    }


def test_dragging_over_the_text_stays_at_the_field_and_typing_replaces_the_words(tmp_db, open_page):
    record = placed()
    record.result.fields["items"].span = span_of("Rye loaf 4.50\nSeed cake 23.30")
    name, page = stored(tmp_db, record), open_page()
    box = page.box_of_text("loaf 4.50")
    page.drag((box["left"] + 1, box["y"] + 8), (box["right"] - 1, box["y"] + 8))
    expect(page["#typed"]).to_have_value("loaf 4.50")
    page.keys(["Other Bakery"], "Enter")
    assert answers(tmp_db, name) == {"vendor": "Other Bakery"}


def test_clicking_words_of_the_text_fills_in_the_correction(tmp_db, open_page):
    name, page = stored(tmp_db, placed()), open_page()
    for word in ("Total", "Seed", "cake"):
        box = page.box_of_text(word)
        page.mouse.click(box["x"] + 5, box["y"] + 8)
    page.mouse.click(box["x"] + 300, box["y"] + 8)
    page.keys("Enter")
    assert answers(tmp_db, name) == {"vendor": "Seed cake"}


def test_a_double_click_is_one_action(tmp_db, open_page):
    name = with_alternatives(tmp_db)
    page = open_page()
    page[".choice"].dblclick()
    page.button("Confirm").dblclick()
    page.button("Remove row 1 of items").dblclick()
    page.settled().asks("total")
    removed = {"items[0].name": None, "items[0].price": None}
    assert answers(tmp_db, name) == {"vendor": "Lark Bakery", "date": "2026-03-15"} | removed

    page.keys("Alt+a", ["Bun"], "Enter", "Alt+a", ["Tea"], "Enter")
    page.button("Remove new row 1 of items").dblclick()
    page.settled()
    assert answers(tmp_db, name)["items"] == [{"name": "Tea", "price": None}]


def test_a_held_key_confirms_one_field(tmp_db, open_page):
    name, page = saved(tmp_db), open_page()
    for _ in range(4):
        page.page.keyboard.down("Enter")
    page.settled()
    assert list(answers(tmp_db, name)) == ["vendor"]


def test_a_correction_of_only_case_or_spacing_shows(tmp_db, open_page):
    name, page = saved(tmp_db), open_page()
    page.keys(["LARKHAM  BAKERY"], "Enter")
    expect(page["#fields ins"]).to_have_js_property("textContent", "LARKHAM  BAKERY")
    expect(page["#fields .right"]).to_have_count(0)
    page.keys("ArrowUp", "Enter")
    assert answers(tmp_db, name) == {"vendor": "LARKHAM  BAKERY"}
    page.keys("ArrowUp", "F1")
    expect(page["#fields .right"]).to_have_text("Larkham Bakery")


def test_a_long_alternative_shows_only_how_it_differs_and_is_saved_whole(tmp_db, open_page):
    address = "Unit 4, The Old Granary, 14 Mill Lane, Larkham, Fenshire LK1 2AB"
    others = [address.replace("14", "74"), address.removeprefix("Unit 4, ")]
    record = make_record(raw=RAW | {"vendor": address})
    record.result.fields["vendor"].alternatives = [Alternative(other, 1) for other in others]
    name, page = stored(tmp_db, record), open_page()
    expect(page[".choice > b"]).to_have_text(["… Old Granary, 74 Mill Lane, …", "Unit 4, The Old …"])
    expect(page[".choice :is(u, del)"]).to_have_text(["74", "Unit", "4,"])
    page.keys("F1")
    assert answers(tmp_db, name) == {"vendor": others[0]}


def test_an_edit_keeps_the_lines_of_a_value(tmp_db, open_page):
    name, page = saved(tmp_db, raw=RAW | {"vendor": "Larkham Bakery\nMill Lane"}), open_page()
    page.keys("ArrowRight", "Shift+Enter", ["Ely"], "Enter")
    assert answers(tmp_db, name) == {"vendor": "Larkham Bakery\nMill Lane\nEly"}


def test_an_empty_field_shows_the_passage_of_its_alternative(tmp_db, open_page):
    text = "Terms apply.\n" * 400 + "Order PO-7731 of May"
    samples = ['{"order": null}', '{"order": null}', '{"order": "PO-7731"}']
    llmconf.score(schema_of(order={"type": ["string", "null"]}), text, samples, store=tmp_db)
    page = open_page()
    expect(page["mark.other"]).to_have_text("PO-7731")
    expect(page["mark.other"]).to_be_in_viewport()
    expect(page["#line"]).to_have_text("Order PO-7731 of May")
    expect(page[".choice"]).to_contain_text("1 sample")
    expect(page["#reasons"]).not_to_contain_text("samples read")


def test_a_cell_of_an_added_row_is_corrected_like_any_other(tmp_db, open_page):
    name, page = saved(tmp_db), open_page()
    page.keys("Alt+a", ["Bun"], "Tab", ["1.50"], "Enter")
    page.cell("1.5").click()
    page.keys(["1.75"], "Enter", "Shift+ArrowUp", "Shift+ArrowUp")
    page.asks("items › new row 1 › price")
    assert answers(tmp_db, name) == {"items": [{"name": "Bun", "price": 1.75}]}


def test_a_row_is_put_back_with_its_corrections(tmp_db, open_page):
    name, page = saved(tmp_db), open_page()
    page.cell("4.5").click()
    page.keys(["4.75"], "Enter")
    page.click("Remove row 1 of items")
    page.page.reload()
    page.settled().click("Put back row 1 of items")
    expect(page["#fields ins"]).to_have_text("4.75")
    assert answers(tmp_db, name) == {"items[0].price": 4.75}


def test_the_mouse_alone_finishes_a_document_even_while_the_box_holds_text(tmp_db, open_page):
    name = saved(tmp_db, "a", accepted=all_but("vendor", "date", "items"))
    saved(tmp_db, "b")
    page = open_page()
    page["#typed"].fill("Lark")
    page.click("Save")
    page["#typed"].fill("15")
    page.click("No value")
    page.click("Add row")
    page.page.get_by_label("name", exact=True).fill("Bun")
    page.click("Save")
    page.click("Keep")
    page.shows("This document is done")
    page.click("Next document")
    page.is_at("b")
    assert answers(tmp_db, name) == {
        "vendor": "Lark",
        "date": None,
        "items": [{"name": "Bun", "price": None}],
    }


def test_an_odd_number_gets_a_question_in_the_box_and_in_a_form(tmp_db, open_page):
    schema = schema_of(
        count={"type": "integer"}, total={"type": "number"}, items={"type": "array", "items": ROW}
    )
    name, page = saved(tmp_db, schema=schema, raw={"count": 1, "total": 2, "items": []}), open_page()
    page.keys(["1.234"], "Enter", "Enter")
    page.shows('Does "1.234" mean 1234?')
    page.keys("Escape", "ArrowDown", ["12 top"], "Enter")
    page.shows('Does "12 top" mean 12?')
    assert answers(tmp_db, name) == {}
    page.keys("F1", ["Bun"], "Tab", ["44e1"], "Enter")
    page.click("440")
    assert answers(tmp_db, name) == {"total": 12, "items": [{"name": "Bun", "price": 440}]}


def test_a_correction_that_breaks_a_rule_is_saved_and_pointed_out(tmp_db, open_page):
    schema = schema_of(count={"type": "integer", "maximum": 10})
    name, page = saved(tmp_db, schema=schema, raw={"count": 1}), open_page()
    page.keys(["12"], "Enter")
    page.shows("a rule is broken")
    assert answers(tmp_db, name) == {"count": 12}
    page["#rules button"].click()
    page.keys(["2"], "Enter")
    expect(page["#rules"]).to_be_hidden()


def test_lists_inside_rows_and_lists_of_plain_values(tmp_db, open_page):
    row = schema_of(name={"type": "string"}, tags={"type": "array", "items": {"type": "string"}})
    schema = schema_of(items={"type": "array", "items": row})
    name = saved(tmp_db, schema=schema, raw={"items": [{"name": "Bun", "tags": ["rye", "old"]}]}, text=None)
    page = open_page()
    page.keys("Enter", "Enter", "Enter", "Alt+r")
    page.shows("Is any row missing?")
    page.shows("tags · 2 rows")
    page.keys(["seeded"], "Enter")
    page.shows("1 row added")
    assert tmp_db.get_labelled(name).truth == {"items": [{"name": "Bun", "tags": ["rye", "seeded"]}]}


def test_the_keys_of_a_dict_are_corrected_removed_added_and_renamed(tmp_db, open_page):
    schema = schema_of(values={"type": "object", "additionalProperties": {"type": "number"}})
    result = llmconf.score(schema, "Na 141 K 4.1", ['{"values": {"Na": 140, "Cl": 9}}'] * 2, store=tmp_db)
    page = open_page()
    page.keys(["141"], "Enter")
    page.click("Remove key")
    page.shows("Is any key missing?")
    page.keys(["Kk"], "Tab", ["4.1"], "Enter")
    page.cell("Kk").click()
    page.keys(["K"], "Enter")
    assert tmp_db.get_labelled(result.id).truth == {"values": {"Na": 141, "K": 4.1}}


def test_an_object_becomes_another_member_of_its_union(tmp_db, open_page):
    name, page = saved(tmp_db, schema=schema_of(payment=PAYMENT), raw={"payment": BY_CARD}), open_page()
    page.click("Change kind")
    page.keys(["DE01"], "Enter")
    expect(page["#fields"]).to_contain_text("iban: DE01")
    assert tmp_db.get_labelled(name).truth == {"payment": {"kind": "transfer", "iban": "DE01"}}

    # Naming the other member's tag asks for that member's fields too.
    page.keys("Control+z", ["transfer"], "Enter", ["DE02"], "Enter")
    page.cell("1234").click()
    page.keys("ArrowRight", ["3"], "Enter")
    assert tmp_db.get_labelled(name).truth == {"payment": {"kind": "transfer", "iban": "DE023"}}


def test_the_fields_that_a_unions_members_share_keep_their_questions_and_answers(tmp_db, open_page):
    shared = {"total": {"type": "number"}, "items": {"type": "array", "items": ROW}}
    bill = {"anyOf": [schema_of(kind={"const": kind}, **shared) for kind in ("invoice", "credit")]}
    raw = {"bill": {"kind": "invoice", "total": 1, "items": [{"name": "Bun", "price": 1.125}]}}
    name, page = saved(tmp_db, schema=schema_of(bill=bill), raw=raw), open_page()
    page.keys("ArrowDown", ["2"], "Enter", "ArrowUp", "ArrowUp", "F1", "Enter")
    assert answers(tmp_db, name) == {"bill.kind": "credit", "bill.total": 2}
    page.keys(["Tea"], "Enter", "Enter", "Enter")
    right = {"kind": "credit", "total": 2, "items": [{"name": "Tea", "price": 1.125}]}
    assert tmp_db.get_labelled(name).truth == {"bill": right}


def test_the_members_of_an_enum_can_be_picked(tmp_db, open_page):
    schema = schema_of(paid={"type": "boolean"}, currency={"enum": ["EUR", "GBP", "USD"]})
    name, page = saved(tmp_db, schema=schema, raw={"paid": True, "currency": "EUR"}), open_page()
    page.keys("F1", "F2")
    assert answers(tmp_db, name) == {"paid": False, "currency": "USD"}


def test_every_control_has_a_name_and_tab_reaches_the_buttons(tmp_db, open_page):
    name = with_alternatives(tmp_db)
    page = open_page()
    controls = [
        line
        for line in page["body"].aria_snapshot().splitlines()
        if "- button" in line or "- textbox" in line
    ]
    assert len(controls) > 10 and all('"' in line for line in controls)
    page.keys("Shift+Tab", "Enter", "Tab", "Tab", "Tab", "Space", "Alt+h")
    expect(page["dialog"]).to_contain_text("Ctrl+Z")
    page.keys("Enter")
    assert answers(tmp_db, name) == {"vendor": "Lark Bakery", "date": None}
