"""The page image in real Chromium: its marks, the crop, and taking words from it."""

import pytest

from llmconf import Document
from llmconf.result import Alternative
from tests.documents import pdfs
from tests.review.documents import RECEIPT_PAGE, all_but, answers, long_pdf, placed, span_of, stored
from tests.store.records import TEXT

expect = pytest.importorskip("playwright.sync_api").expect

_DARK_PIXELS = """(canvas) => canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data
    .filter((level, i, all) => i % 4 === 0 && level < 80 && all[i + 3]).length"""
_FIRST_TWO_IMAGES = r"""async () => {
    const images = () => performance.getEntriesByType("resource").filter(({ name }) => name.endsWith(".jpg"));
    while (images().length < 2) await new Promise(requestAnimationFrame);
    return images().map(({ name }) => name.match(/(\d+)\.jpg/)[1]);
}"""


@pytest.fixture(scope="module")
def receipt():
    return pdfs.read(pdfs.pdf(RECEIPT_PAGE))


def on_screen(page, document, spelling):
    """Where a word of the page image is: left, top, right and bottom."""
    expect(page["#image img"]).to_be_visible()
    image, (left, top, right, bottom) = page["#image img"].bounding_box(), pdfs.word(document, spelling).box
    x, y, width, height = image["x"], image["y"], image["width"], image["height"]
    return x + left * width, y + top * height, x + right * width, y + bottom * height


def middle(box):
    return (box[0] + box[2]) / 2, (box[1] + box[3]) / 2


def assert_marks(page, selector, document, spelling):
    expect(page[selector]).to_be_in_viewport()
    mark = page[selector].bounding_box()
    edges = mark["x"], mark["y"], mark["x"] + mark["width"], mark["y"] + mark["height"]
    assert edges == pytest.approx(on_screen(page, document, spelling), abs=1)


@pytest.mark.parametrize("size", [None, (640, 400)])
def test_the_value_is_marked_and_cropped_and_the_text_is_one_key_away(tmp_db, open_page, receipt, size):
    tmp_db.save(placed(document=receipt, accepted=all_but("total")))
    page = open_page(size=size)
    assert_marks(page, ".box.now", receipt, "27.80")
    expect(page["#crop"]).to_be_in_viewport(ratio=0.99)
    assert page["#crop"].evaluate(_DARK_PIXELS) > 100
    page.keys("Alt+t")
    expect(page["mark.now"]).to_have_text("27.80")
    expect(page["#page"]).to_be_hidden()
    page.keys("Alt+t", "Alt+ArrowUp", "Alt+ArrowUp")
    assert_marks(page, ".box.now", receipt, "27.80")


def test_clicking_and_dragging_over_the_page_fills_in_corrections_and_forms(tmp_db, open_page, receipt):
    name = stored(tmp_db, placed(document=receipt, accepted=all_but("vendor", "total", "items")))
    page = open_page()

    def at(spelling):
        return middle(on_screen(page, receipt, spelling))

    page.drag(at("Rye"), at("loaf"))
    page.keys("Enter")
    page.mouse.click(*at("4.50"))
    page.mouse.click(*at("23.30"))
    assert_marks(page, ".box.picked", receipt, "23.30")
    page.keys("Enter")
    page.mouse.click(*at("Seed"))
    page.mouse.click(*at("cake"))
    page.keys("Tab")
    page.mouse.click(*at("4.50"))
    page.keys("Enter")
    added = [{"name": "Seed cake", "price": 4.5}]
    assert answers(tmp_db, name) == {"vendor": "Rye loaf", "total": 23.3, "items": added}


def test_a_long_pdf_opens_at_the_values_page_and_an_alternative_shows_its_own(tmp_db, open_page):
    document = pdfs.read(long_pdf(100, receipt_on=57))
    record = placed(document=document, accepted=all_but("total"))
    other = Alternative(88, 0, "reading", ["reading 2"], span_of("88", document.text))
    record.result.fields["total"].alternatives = [other]
    tmp_db.save(record)
    page = open_page()
    assert_marks(page, ".box.now", document, "27.80")
    expect(page["#page-number"]).to_have_value("57")
    assert page.page.evaluate(_FIRST_TWO_IMAGES) == ["57", "58"]

    expect(page[".choice"]).to_contain_text("reading 2 of the page · page 88")
    page.keys("Shift+Tab")
    assert_marks(page, ".box.other", document, "88")
    page.keys("Tab")
    expect(page["#page-number"]).to_have_value("57")
    page.click("Next page")
    expect(page["#image img"]).to_have_accessible_name("Page 58 of the document")
    page["#page-number"].fill("3")
    page.keys("Enter")
    expect(page["#image img"]).to_have_accessible_name("Page 3 of the document")
    page.asks("total")


def test_a_page_without_boxes_is_shown_with_the_values_line_of_text(tmp_db, open_page):
    tmp_db.save(
        placed(document=Document(TEXT, file=pdfs.saved(pdfs.scan(), "PNG")), accepted=all_but("total"))
    )
    page = open_page()
    expect(page["#image img"]).to_be_visible()
    expect(page["#line"]).to_have_text("Total 27.80")
    expect(page["#crop"]).to_be_hidden()


def test_a_damaged_file_is_named_and_its_text_is_shown(tmp_db, open_page):
    name = stored(tmp_db, placed(document=Document(TEXT, file=b"%PDF-1.7 and no more")))
    page = open_page()
    expect(page["#page-error"]).to_contain_text("the PDF is damaged")
    expect(page["mark.now"]).to_have_text("Larkham Bakery")
    page.keys("Enter")
    assert list(answers(tmp_db, name)) == ["vendor"]
