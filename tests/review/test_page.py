"""The page in real Chromium, by keyboard alone."""

import pytest

import llmconf
from llmconf.result import Alternative
from tests.store.receipts import fit_and_route, score_receipt
from tests.store.records import RAW, make_record, saved

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=30_000)


@pytest.fixture
def open_page(browser, url):
    problems = []
    with browser.new_context() as context:
        context.on("weberror", lambda error: problems.append(error.error))
        context.on(
            "request", lambda sent: sent.url.startswith(url.split("?")[0]) or problems.append(sent.url)
        )

        def opened():
            page = context.new_page()
            page.goto(url)
            expect(page.locator("#left")).to_contain_text("Queue")
            return page

        yield opened
    assert not problems


def keys(page, *presses):
    """Press each key, or type what is in a list."""
    for press in presses:
        if isinstance(press, list):
            page.keyboard.type(*press)
        else:
            page.keyboard.press(press)


def shows(page, text):
    expect(page.locator("#panel")).to_contain_text(text)


def test_a_whole_document_by_keyboard(tmp_db, open_page):
    record = make_record(accepted=["items[0].name"], audited=["total"])
    record.result.fields["date"].alternatives = [Alternative("2026-03-16", 2)]
    tmp_db.save(record)
    page = open_page()
    expect(page.locator("body")).not_to_contain_text("%")
    keys(page, "Enter", "F1", ["27.8O"], "Enter")
    shows(page, "is not a number")
    keys(page, "Backspace", ["5"], "Enter")
    shows(page, "It had scored 99.0%")
    keys(page, "Enter", "Alt+r", "Control+z")
    shows(page, "Undid items › row 1")
    keys(page, "Enter", "Shift+Enter")
    shows(page, "Is any row missing?")
    keys(page, ["Bun"], "Tab", ["1.50"], "Enter")
    shows(page, "1 row added")
    expect(page.locator("#left")).to_have_text("Queue: 0 fields in 0 documents")
    keys(page, "Enter", "Enter")
    shows(page, "Nothing is left")

    outcomes = tmp_db.get_labelled(record.result.id).outcomes
    assert {o.path: (o.truth, o.missing, o.weight) for o in outcomes.values() if not o.correct} == {
        "date": ("2026-03-16", (), 1),
        "total": (27.85, (), 50),
        "items": (None, [{"name": "Bun", "price": 1.5}], 1),
    }
    assert len(outcomes) == 8 and "items[0].name" not in outcomes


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
        expect(page.locator("body")).not_to_contain_text("audit", ignore_case=True)
        keys(page, *typed.get(path, []), "Enter")
        expect(page.locator("#here")).to_have_text(f"{len(in_review) - done} of {len(in_review)} left here")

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
    vendor.span, vendor.reasons, vendor.alternatives = (
        (3, 3 + len(markup)),
        [markup],
        [Alternative(markup, 1)],
    )
    record.result.fields["date"].span = (4, 7)
    tmp_db.save(record)
    page = open_page()
    assert "".join(page.locator("mark.now").all_text_contents()) == markup
    assert page.locator("#text").text_content() == record.document.text
    expect(page.locator("#fields")).to_contain_text(str(2**70 + 1))
    assert page.locator("img").count() == 0


def test_keys_pressed_ahead_do_not_answer_the_next_document(tmp_db, open_page):
    everything = list(make_record().result.fields)
    saved(tmp_db, "a", accepted=everything[1:])
    saved(tmp_db, "b")
    page, held = open_page(), []
    page.route("**/api", lambda route: held.append(route), times=1)
    keys(page, *["Enter"] * 5)
    while not held:
        page.wait_for_timeout(10)
    held[0].continue_()
    expect(page.locator("#title")).to_have_text("Receipt · b")
    keys(page, "ArrowDown")
    expect(page.locator("#question h2")).to_have_text("date")
    assert tmp_db.queue_size() == (1, 9)


def test_a_second_tab_gets_another_document_and_a_reload_keeps_its_own(tmp_db, open_page):
    saved(tmp_db, "a")
    saved(tmp_db, "b")
    first, second = open_page(), open_page()
    keys(second, "Enter")
    shows(second, "Saved")
    first.close()
    second.reload()
    expect(second.locator("#title")).to_have_text("Receipt · b")
    keys(second, "Control+z")
    shows(second, "Undid vendor")


def test_lists_inside_rows_and_lists_of_plain_values(tmp_db, open_page):
    tags = {"type": "array", "items": {"type": "string"}}
    row = {"type": "object", "properties": {"name": {"type": "string"}, "tags": tags}}
    schema = {"type": "object", "properties": {"items": {"type": "array", "items": row}}}
    name = saved(tmp_db, schema=schema, raw={"items": [{"name": "Bun", "tags": ["rye", "old"]}]}, text=None)
    page = open_page()
    keys(page, "Enter", "Enter", "Enter", "Alt+r")
    shows(page, "Is any row missing?")
    shows(page, "tags · 2 rows")
    keys(page, ["seeded"], "Enter")
    shows(page, "1 row added")
    assert tmp_db.get_labelled(name).truth == {"items": [{"name": "Bun", "tags": ["rye", "seeded"]}]}


def test_a_waiting_list_does_not_colour_the_text_between_its_rows(tmp_db, open_page):
    record = make_record()
    for entry in record.result.fields.values():
        entry.span = None
    record.result.fields["items"].span, record.result.fields["items[0].name"].span = (0, 9), (2, 5)
    tmp_db.save(record)
    expect(open_page().locator("mark.open")).to_have_text([record.document.text[2:5]])
