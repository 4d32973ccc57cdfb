"""The page's main path in Firefox."""

import shutil

import pytest

from llmconf.result import Alternative
from tests.documents import pdfs
from tests.review.documents import RECEIPT_PAGE, all_but, answers, placed, stored
from tests.store.records import saved

driver = pytest.importorskip("tests.review.firefox")


@pytest.fixture
def firefox(tmp_path_factory):
    program = shutil.which("firefox-esr") or pytest.skip("needs Debian's firefox-esr")
    with driver.running_firefox(program, tmp_path_factory.mktemp("firefox")) as browser:
        yield browser


def test_a_document_is_reviewed_on_its_page_image(tmp_db, url, firefox):
    document = pdfs.read(pdfs.pdf(RECEIPT_PAGE))
    record = placed(document=document, accepted=all_but("vendor", "date", "total", "items[0].name", "items"))
    record.result.fields["date"].alternatives = [Alternative("2026-03-16", 2)]
    name = stored(tmp_db, record)
    saved(tmp_db, "b")

    def shows(selector, text):
        has_text = f"document.querySelector({selector!r})?.textContent.includes({text!r})"
        firefox.until(f"document.body.ariaBusy === 'false' && {has_text}")

    def click(selector, across=0.5, down=0.5):
        box = firefox.evaluate(f"document.querySelector({selector!r}).getBoundingClientRect().toJSON()")
        firefox.click(box["x"] + across * box["width"], box["y"] + down * box["height"])

    firefox.open(url)
    shows(".box.now", "")
    click("button.primary")
    firefox.type(driver.F1)
    shows("#status", "Saved date")
    left, top, right, bottom = pdfs.word(document, "23.30").box
    click("#image img", (left + right) / 2, (top + bottom) / 2)
    firefox.type(driver.ENTER)
    firefox.type("t", holding=driver.ALT)
    shows("mark.now", "Rye loaf")
    click("mark.now", 0.1)
    firefox.type(f"{driver.ENTER}Bun{driver.TAB}1.50{driver.ENTER}")
    shows("#value", "1 row added")
    firefox.type("z", holding=driver.CONTROL)
    shows("#status", "Undid")
    firefox.type("y", holding=driver.CONTROL)
    shows("#status", "Redid")
    firefox.type(driver.ENTER * 2)
    shows("#title", "Receipt · b")

    assert answers(tmp_db, name) == {
        "vendor": "Larkham Bakery",
        "date": "2026-03-16",
        "total": 23.3,
        "items[0].name": "Rye",
        "items": [{"name": "Bun", "price": 1.5}],
    }
    assert not firefox.errors
