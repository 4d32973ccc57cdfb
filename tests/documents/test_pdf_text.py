"""A PDF's text layer becomes lines in reading order, whatever order the file draws it in."""

import io
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from matplotlib import rc_context
from matplotlib.figure import Figure

from llmconf import Document
from llmconf.errors import InputError
from tests.documents.pdfs import lines, pdf, read, text, word

TABLE = [["Item", "Qty", "Amount"], ["Rye loaf", "1", "4.20"], ["Walnut cake", "2", "23.60"]]
LEFT = [
    "The seller keeps the title to all",
    "goods until they have been paid",
    "for in full, and may enter any",
    "place where they are kept in order",
    "to take them back.",
]
RIGHT = [
    "The buyer must report a fault in",
    "writing within ten days of the",
    "delivery, or else is taken to have",
    "accepted the goods as they were",
    "on that day.",
]
FORM = "/AcroForm << /Fields [FIELDS] >>"


@pytest.mark.parametrize("seed", range(5))
def test_a_tables_rows_stay_whole_in_any_order_of_drawing(seed):
    chance = random.Random(seed)
    cells = [
        text(50 + 150 * column, 700 - 14 * number + chance.uniform(-1.5, 1.5), cell)
        for number, row in enumerate(TABLE)
        for column, cell in enumerate(row)
    ]
    chance.shuffle(cells)
    assert read(pdf("".join(cells))).text.splitlines() == [" ".join(row) for row in TABLE]


def test_words_have_a_page_and_a_box_and_a_blank_page_keeps_its_number():
    document = read(pdf(text(60, 600, "First"), "", text(300, 200, "Total 27.80")))
    assert document.text == "First\n\nTotal 27.80"
    assert [page.number for page in document.pages] == [1, 3]
    assert word(document, "Total").box == pytest.approx((0.5, 0.74, 0.55, 0.753), abs=0.004)
    assert word(document, "Total").confidence is None


def test_a_large_heading_does_not_join_the_small_lines_beside_it():
    document = read(pdf(lines(50, 720, ["Larkham", "4 Mill Lane", "Leeds"]) + text(400, 700, "INVOICE", 36)))
    assert document.text.splitlines() == ["Larkham", "4 Mill Lane INVOICE", "Leeds"]


@pytest.mark.parametrize(
    ("rotation", "matrix", "size"),
    [
        (0, "1 0 0 1 0 0", (600, 800)),
        (90, "0 1 -1 0 600 0", (800, 600)),
        (180, "-1 0 0 -1 600 800", (600, 800)),
        (270, "0 -1 1 0 0 800", (800, 600)),
    ],
)
def test_boxes_are_on_the_page_as_a_viewer_shows_it(rotation, matrix, size):
    content = f"{matrix} cm " + lines(60, 500, ["Larkham Bakery", "Total 27.80"])
    document = read(pdf(content, page=f"/Rotate {rotation}"))
    assert document.text == "Larkham Bakery\nTotal 27.80"
    left, _, _, bottom = word(document, "Larkham").box
    assert (left, bottom) == pytest.approx((60 / size[0], 1 - 498 / size[1]), abs=0.004)
    # The text is the same where the page is shown on its side.
    assert read(pdf(content, page=f"/Rotate {rotation + 90}")).text == document.text


def test_a_watermark_and_a_margin_note_come_after_the_pages_own_lines():
    watermark = "q .7 .7 -.7 .7 60 660 cm " + text(0, 0, "COPY", 40) + "Q "
    note = "q 0 1 -1 0 30 660 cm " + text(0, 0, "Form 7") + "Q "
    document = read(pdf(watermark + note + lines(50, 700, ["Larkham Bakery", "Total 27.80"])))
    assert document.text.splitlines() == ["Larkham Bakery", "Total 27.80", "Form 7", "COPY"]


def test_what_is_cropped_away_is_not_read():
    document = read(pdf(text(150, 500, "Shown") + text(150, 700, "Cut"), page="/CropBox [100 200 500 600]"))
    assert document.text == "Shown"
    assert document.words[0].box == pytest.approx((0.125, 0.23, 0.2, 0.255), abs=0.005)


@pytest.mark.parametrize("offset", [0, 5])
def test_prose_is_read_a_column_at_a_time_and_the_table_below_it_by_rows(offset):
    heading = text(200, 730, "General terms and conditions of sale")
    table = lines(50, 640, ["Deposit", "Balance"]) + lines(320, 640, ["10.00", "17.80"])
    document = read(pdf(lines(320, 700 + offset, RIGHT) + lines(50, 700, LEFT) + heading + table))
    assert document.text.splitlines()[1:] == [*LEFT, *RIGHT, "Deposit 10.00", "Balance 17.80"]


def test_a_table_of_long_cells_is_not_taken_for_columns():
    labels = [f"Name of the party number {number}" for number in range(6)]
    values = [f"Larkham Bakery of Leeds {number}" for number in range(6)]
    document = read(pdf(lines(50, 700, labels) + lines(320, 700, values)))
    assert document.text.splitlines() == [f"{a} {b}" for a, b in zip(labels, values, strict=True)]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (lines(50, 700, ["Order AB-", "1234 paid"]), "Order AB-\n1234 paid"),
        (text(50, 700, "Refund \xad5.00"), "Refund -5.00"),
        (
            text(50, 700, "Total 1100") + lines(50, 600, "abcdefg") + text(50.4, 700, "Total 1100"),
            "Total 1100",
        ),
        ("BT /F1 10 Tf 50 700 Td [(1) 560 (1) 40 (1) 560 (1) 40 (0) 560 (0)] TJ ET", "110"),
        ("BT /F1 10 Tf 50 700 Td [(T) 30 (otal) -600 (27) -20 (.80)] TJ ET", "Total 27.80"),
        ("".join(text(50 + 9 * at, 700, letter) for at, letter in enumerate("INVOICE")), "INVOICE"),
        ("".join(text(50 + 9 * at, 700, digit) for at, digit in enumerate("1234")), "1 2 3 4"),
        (text(50, 700, "$12") + text(68, 704, "99", 6), "$12 99"),
        ("BT /F1 1 Tf 10 0 2.5 10 50 700 Tm (Slanted type) Tj ET " + text(200, 700, "5"), "Slanted type 5"),
    ],
)
def test_the_ways_of_printing_a_word(content, expected):
    assert read(pdf(content)).text.removesuffix("\n" + "\n".join("abcdefg")) == expected


@pytest.mark.parametrize(
    ("drawn", "glyphs", "expected"),
    [
        ("oAce Bat", {"A": "\ufb03", "B": "fl"}, "office flat"),
        ("oAer", {"A": "ff"}, "offer"),
        ("cafeA", {"A": "\u0301"}, "café"),
        ("ABC 500", {"A": "合", "B": "計", "C": "\u2fa6"}, "合計金 500"),
        ("A paid", {"A": "𠮷"}, "𠮷 paid"),
        ("A Yes B No", {"A": "\uf0fe", "B": "\uf0a8"}, "☑ Yes ☐ No"),
        ("Aming " * 5, {"A": "\0"}, " ".join(["\ufffdming"] * 5)),
        ("A first point", {"A": "\uf0b7"}, "first point"),
        ("27.80 EDC BA", dict(zip("ABCDE", "סךהכל", strict=True)), "סך הכל 27.80"),
        ("Top Ltd EDCEDC BA", dict(zip("ABCDE", "סךהכל", strict=True)), "סך הכלהכל Top Ltd"),
        ("Name: DC BA 12 ends", dict(zip("ABCD", "שםטב", strict=True)), "Name: שם טב 12 ends"),
        ("17% (DCBA)", dict(zip("ABCD", "כולל", strict=True)), "(כולל) 17%"),
        ("123 ZYX", {"X": "\ufead", "Y": "\ufed7", "Z": "\ufee2"}, "رقم 123"),
    ],
)
def test_glyphs_become_the_characters_that_a_person_would_type(drawn, glyphs, expected):
    assert read(pdf(text(50, 700, drawn, font="F2"), glyphs=glyphs)).text == expected


def test_vertical_writing_is_read_downwards_from_the_right():
    cells = [(100, "ABC"), (80, "DEF")]
    content = "".join(
        text(x, 700 - 10 * at, code, font="F2") for x, column in cells for at, code in enumerate(column)
    )
    assert (
        read(pdf(content, glyphs=dict(zip("ABCDEF", "請求書合計金", strict=True)))).text == "請求書\n合計金"
    )


@pytest.mark.parametrize("font_type", [3, 42])
def test_a_pdf_with_embedded_fonts(font_type):
    figure, file = Figure(), io.BytesIO()
    for x, y, words in [(0.7, 0.5, "€1,027.80"), (0.1, 0.5, "Total für Łódź"), (0.1, 0.8, "AVATAR office")]:
        figure.text(x, y, words)
    with rc_context({"pdf.fonttype": font_type}):
        figure.savefig(file, format="pdf")
    assert read(file.getvalue()).text == "AVATAR office\nTotal für Łódź €1,027.80"


def field(name, y, entries, width=200, height=14):
    return f"/Subtype /Widget /T ({name}) /Rect [150 {y - 4} {150 + width} {y - 4 + height}] {entries}"


@pytest.mark.parametrize("catalog", [FORM, ""], ids=["listed", "merged without its form"])
def test_filled_fields_are_read_beside_their_labels(catalog):
    states = "/AP << /N << /Yes 4 0 R /Off 4 0 R >> >>"
    annotations = [
        field("name", 700, f"/FT /Tx /V <feff{'Zoë Larkham'.encode('utf-16-be').hex()}>"),
        field("paid", 680, f"/FT /Btn /V /Yes /AS /Yes {states}", width=14),
        field("urgent", 660, f"/FT /Btn /V /Off /AS /Off {states}", width=14),
        field("country", 640, "/FT /Ch /Ff 131072 /V (44) /Opt [[(33) (France)] [(44) (Wales)]]"),
        field("hidden", 620, "/FT /Tx /F 2 /V (unseen)"),
        field("pin", 600, "/FT /Tx /Ff 8192 /V (1234)"),
        "/Subtype /FreeText /Rect [150 576 300 590] /Contents (Call first)",
        field("address", 520, r"/FT /Tx /Ff 4096 /V (4 Mill Lane\rLeeds)", height=52),
    ]
    labels = lines(50, 700, ["Name", "Paid", "Urgent", "Country", "Code", "PIN", "Note", "Address"], step=20)
    document = read(pdf(labels, annotations=annotations, catalog=catalog))
    assert document.text.splitlines() == [
        *["Name Zoë Larkham", "Paid ☒", "Urgent ☐", "Country Wales", "Code", "PIN", "Note Call first"],
        *["Address 4 Mill Lane", "Leeds"],
    ]
    assert word(document, "Zoë").box == pytest.approx((0.25, 0.1125, 0.5833, 0.13))


def test_a_form_that_only_adobe_can_show_is_refused():
    content = pdf(text(50, 700, "Please wait"), catalog="/NeedsRendering true /AcroForm << /XFA 4 0 R >>")
    with pytest.raises(InputError, match="XFA form"):
        read(content)


def test_threads_read_at_once():
    files = [pdf(*[lines(50, 700, [f"File {number}", *LEFT])] * 3) for number in range(40)]
    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(read, files)) == list(map(read, files))


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("SammyMaystoneLinesTest", "Balance Due: $127.50"),
        ("AzureInterior", "[FURN_7777] Office Chair 1.00 Units 70.00 0.00 15.00% $ 70.00"),
        ("saeco", "E103184 Onderhoudsset CA6707/10 49,99 21 % 1 PCS 49,99"),
    ],
)
def test_real_invoices(shared, name, line):
    assert line in Document.from_file(shared / "samples" / "pdf" / f"{name}.pdf").text.splitlines()
