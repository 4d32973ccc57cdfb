"""The page in real Chromium when things cross: slow replies, colleagues, reloads and restarts."""

import pytest

from tests.review.documents import all_but, answers
from tests.store.records import record_outcome, saved

expect = pytest.importorskip("playwright.sync_api").expect


def test_keys_pressed_ahead_answer_the_fields_that_were_shown_and_not_the_next_document(tmp_db, open_page):
    name = saved(tmp_db, "a", accepted=all_but("vendor", "total"))
    saved(tmp_db, "b")
    page = open_page()
    release = page.hold_next_request()
    page.press_ahead("Enter", ["28"], *["Enter"] * 5, ["x"])
    expect(page["#fields .saving ins"]).to_have_text("28")
    release()
    page.settled().is_at("b")
    expect(page["#typed"]).to_have_value("")
    assert answers(tmp_db, name) == {"vendor": "Larkham Bakery", "total": 28}
    assert tmp_db.queue_size() == (1, 9)


def test_a_late_refusal_does_not_interrupt_and_is_asked_next(tmp_db, open_page):
    name, page = saved(tmp_db), open_page()
    release = page.hold_next_request()
    page.press_ahead("ArrowDown", ["soon"], "Enter", ["2"])
    release()
    page.settled().shows("date is not saved")
    page.keys(["8"], "Enter")
    page.asks("date")
    expect(page["#typed"]).to_have_value("soon")
    assert answers(tmp_db, name) == {"total": 28}


def test_a_refusal_keeps_the_reviewer_in_the_document(tmp_db, open_page):
    saved(tmp_db, "a", accepted=all_but("total"))
    saved(tmp_db, "b")
    page = open_page()
    release = page.hold_next_request()
    page.press_ahead(["12 top"], "Enter", "Enter")
    release()
    page.settled().is_at("a")
    page.shows("mean 12?")


def test_an_undo_does_not_erase_a_colleagues_answer(tmp_db, open_page):
    name, _ = saved(tmp_db, "a"), saved(tmp_db, "b")
    first = open_page()
    first.keys(["First"], "Enter", "Alt+s")
    second = open_page()
    second.keys("ArrowUp", ["Second"], "Enter", "Alt+s")
    first.keys("Control+z")
    first.shows("answered again since")
    first.is_at("b")
    assert answers(tmp_db, name) == {"vendor": "Second"}


def test_an_answer_that_crosses_a_colleagues_is_shown_theirs_first(tmp_db, open_page):
    name, page = saved(tmp_db), open_page()
    record_outcome(tmp_db, name, corrected={"vendor": "Theirs"}, reviewer="Bo")
    release = page.hold_next_request()
    page.press_ahead("Enter", "Enter")
    release()
    page.settled().shows("Not saved: someone else has changed")
    page.shows("Answered by Bo")
    page.keys("Enter")
    assert answers(tmp_db, name) == {"vendor": "Theirs"}


def test_going_back_to_a_document_keeps_later_answers_and_an_undo_can_be_redone(tmp_db, open_page):
    first, second = saved(tmp_db, "a", accepted=all_but("vendor")), saved(tmp_db, "b")
    page = open_page()
    page.keys("Enter", "Enter", ["Later"], "Enter")
    page.click("Previous document")
    page.is_at("a")
    page.cell("Larkham").click()
    page.keys(["Earlier"], "Enter", "Enter")
    page.is_at("b")
    both = [{"vendor": "Earlier"}, {"vendor": "Later"}]
    assert [answers(tmp_db, first), answers(tmp_db, second)] == both

    page.keys("Control+z")
    page.is_at("a")
    page.keys("Control+z")
    assert [answers(tmp_db, first), answers(tmp_db, second)] == [{"vendor": "Larkham Bakery"}, {}]
    page.keys("Control+y", "Control+Shift+z")
    assert [answers(tmp_db, first), answers(tmp_db, second)] == both


def test_skipped_documents_come_again_at_the_end(tmp_db, open_page):
    saved(tmp_db, "a")
    page = open_page()
    page.click("Skip")
    page.shows("You skipped 1 document")
    page.keys("Enter")
    page.is_at("a")


def test_a_second_tab_gets_another_document_and_a_reload_keeps_its_own(tmp_db, open_page):
    saved(tmp_db, "a")
    saved(tmp_db, "b")
    first, second = open_page(), open_page()
    second.keys("Enter")
    first.page.close()
    second.page.reload()
    second.settled().is_at("b")
    second.keys("Control+z")
    second.shows("Undid: Saved vendor")


def test_an_answer_made_while_the_server_restarts_is_saved_and_can_be_undone(tmp_db, site, open_page):
    name, page = saved(tmp_db), open_page()
    page.keys("Enter")
    site.stop()
    page.press_ahead("Alt+x")
    expect(page["#notice"]).to_contain_text("The server does not answer. Not saved yet: 1 answer.")
    page.press_ahead("Enter")
    site.start()
    page.settled()
    assert answers(tmp_db, name) == {"vendor": "Larkham Bakery", "date": None}
    page.keys("Control+z", "Control+z")
    assert answers(tmp_db, name) == {}


def test_after_a_restart_the_new_address_offers_the_open_document_and_the_old_tab_says_why(
    tmp_db, site, open_page
):
    saved(tmp_db, "a")
    saved(tmp_db, "b")
    old = open_page()
    site.stop()
    site.start("another")
    open_page().is_at("a")
    old.press_ahead("Enter")
    expect(old["#notice"]).to_contain_text("Open the address that")


def test_a_link_reopens_a_finished_document_and_its_other_tab_can_only_read_it(tmp_db, open_page):
    name = saved(tmp_db, accepted=all_but("vendor"))
    first = open_page()
    first.keys("Enter")
    second = open_page(f"{first.page.url}?id={name}")
    second.shows("This document is done")
    first.cell("27.8").click()
    first.keys(["1"], "Enter")
    expect(first["#notice"]).to_contain_text("open in another tab")
    assert list(answers(tmp_db, name)) == ["vendor"]
    second.cell("27.8").click()
    second.keys(["2"], "Enter")
    first.click("Answer it here")
    expect(first["#fields ins"]).to_have_text("2")


def test_a_document_that_is_forgotten_while_it_is_open_is_closed(tmp_db, open_page):
    saved(tmp_db, "a")
    saved(tmp_db, "b")
    page = open_page()
    tmp_db.forget("a")
    page.keys("Enter")
    page.shows("no longer in the store")
    expect(page["body"]).not_to_contain_text("Larkham")
    page.keys("Enter")
    page.is_at("b")
