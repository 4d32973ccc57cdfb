import pytest
from hypothesis import given
from hypothesis import strategies as st

import llmconf
from tests.signals.support import DATE, NUMBER, TEXT, field, rows, sample, schema

DATETIME, TIME = ({"type": "string", "format": name} for name in ("date-time", "time"))


@pytest.mark.parametrize(
    ("kind", "value", "text", "printed"),
    [
        (NUMBER, 1200, "Summe 1.200,00 EUR", "1.200,00"),
        (NUMBER, 1200, "Sum $1,200.", "1,200"),
        (NUMBER, 48213.7, "Montant 48 213,70 €", "48 213,70"),
        (NUMBER, 48213.7, "Montant 48\u202f213,70 €", "48\u202f213,70"),
        (NUMBER, 1250000, "Kwota: 1 250 000 zł", "1 250 000"),
        (NUMBER, 9105.5, "CHF 9’105.50", "9’105.50"),
        (NUMBER, 2350000, "₹23,50,000", "23,50,000"),
        (NUMBER, 35000, "Rp.35.000", "35.000"),
        (NUMBER, 0.5, "Fee $.50", ".50"),
        (NUMBER, 0, "Rabatt 0,00", "0,00"),
        (NUMBER, 12, "Preis 12,- EUR", "12"),
        (NUMBER, 3480, "合計３，４８０円", "３，４８０"),
        (NUMBER, 1275.5, "المجموع ١٬٢٧٥٫٥٠", "١٬٢٧٥٫٥٠"),
        (NUMBER, 100, "Clamp 2 100.00", "100.00"),
        (NUMBER, 9.5, "bolt,2,9.50,19.00", "9.50"),
        (NUMBER, -7.25, "Adjustment −7.25", "7.25"),
        (NUMBER, -7.25, "Adjustment -$7.25", "7.25"),
        (NUMBER, -7.25, "Adjustment $-7.25", "7.25"),
        (NUMBER, -7.25, "Adjustment ($7.25)", "7.25"),
        (NUMBER, -7.25, "Saldo 7,25- EUR", "7,25"),
        (NUMBER, -7.25, "Balance 7.25 CR", "7.25"),
        (NUMBER, -1500, "値引 ▲1,500", "1,500"),
        (NUMBER, 7.25, "Postage - 7.25", "7.25"),
        (NUMBER, 20, "Pages 10-20", "20"),
        (NUMBER, 3, "for three (3) years", "3"),
        (NUMBER, 6.7, "Total:6.70", "6.70"),
        (NUMBER, -7.25, "Korekta (7,25 zł)", "7,25"),
        (NUMBER, -7.25, "יתרה -\u200e7.25", "7.25"),
        (NUMBER, 930, "金额930，2件", "930"),
        (NUMBER, 1200, "Load 1.2E+3 N", "1.2E+3"),
        (NUMBER, 2, "Ottawa K1A 2E1", "2"),
        (NUMBER, -7.25, "Refund -R7.25", "7.25"),
        (NUMBER, 0.5, "Fee ¥.50", ".50"),
        (TEXT, "▲1,500", "値引 -1,500", "1,500"),
        (TEXT, "₹1,500/-", "Paid ₹1500", "1500"),
        (TEXT, "$.50", "Fee $0.50", "0.50"),
        (TEXT, "¥500", "合計￥500", "500"),
        (TEXT, "1200.00", "Total 1,200.00", "1,200.00"),
        (TEXT, "1.200,00 €", "Total €1,200.00", "1,200.00"),
        (TEXT, "INV-204", "PO-204 INV-204", "INV-204"),
        (TEXT, "4111222233334444", "Card 4111 2222 3333 4444", "4111 2222 3333 4444"),
        (TEXT, "10.2.3", "Version 10.2.3 of", "10.2.3"),
        (TEXT, "12.03.2024", "vom 12.03.2024.", "12.03.2024"),
        (TEXT, "STRASSE", "Lange Straße 4", "Straße"),
        (TEXT, "Zoe\u0308 Mill", "By ZOË\nMILL", "ZOË\nMILL"),
        (TEXT, "İzmir", "İZMİR şubesi", "İZMİR"),
        (TEXT, "Οδός Ερμού", "ΟΔΌΣ ΕΡΜΟΎ 5", "ΟΔΌΣ ΕΡΜΟΎ"),
        (TEXT, "northbound freight", "by north-\nbound freight", "north-\nbound freight"),
        (TEXT, "ガス工業", "😀 株式会社ｶﾞｽ工業御中", "ｶﾞｽ工業"),
        (TEXT, "한빛상사", "공급자 한빛상사는", "한빛상사"),
        (TEXT, "บ้านสวน", "ร้านบ้านสวนจำกัด", "บ้านสวน"),
        (TEXT, "Kiln Co.", "Kiln Co. sells", "Kiln Co."),
        (TEXT, "2024-03-15", "on 15 March 2024", "15 March 2024"),
        (DATE, "2024-03-15", "Mar. 15th, 2024", "Mar. 15th, 2024"),
        (DATE, "2024-03-15", "this 15th day of March, 2024", "15th day of March, 2024"),
        (DATE, "2024-03-15", "15-MAR-24", "15-MAR-24"),
        (DATE, "2024-03-15", "3/15/24 10:00", "3/15/24"),
        (DATE, "2024-03-05", "5. 3. 2024", "5. 3. 2024"),
        (DATE, "2024-03-15", "2024-03-15T10:00:00Z", "2024-03-15"),
        (DATE, "2024-03-15", "Ref 20240315", "20240315"),
        (DATE, "2024-03-15", "el 15 de marzo de 2024", "15 de marzo de 2024"),
        (DATE, "2024-08-01", "le 1er aout 2024", "1er aout 2024"),
        (DATE, "2024-10-07", "7 października 2024 r.", "7 października 2024"),
        (DATE, "2024-03-15", "«15» марта 2024 г.", "15» марта 2024"),
        (DATE, "2024-02-09", "9 Şubat 2024", "9 Şubat 2024"),
        (DATE, "2024-03-15", "2024. március 15.", "2024. március 15"),
        (DATE, "2024-03-15", "签订于2024年3月15日。", "2024年3月15日"),
        (DATE, "2024-03-15", "2024년 3월 15일", "2024년 3월 15일"),
        (DATE, "2024-03-15", "令和6年3月15日", "令和6年3月15日"),
        (DATE, "2024-03-15", "15 मार्च 2024", "15 मार्च 2024"),
        (DATE, "2024-03-15", "15 มีนาคม 2567", "15 มีนาคม 2567"),
        (DATE, "2024-03-15", "15 March\n        2024", "15 March\n        2024"),
        (DATE, "2024-03-15", "March\r\n        15, 2024", "March\r\n        15, 2024"),
        (DATE, "2024-05-09", "9 MAYIS 2024", "9 MAYIS 2024"),
        (DATE, "2024-03-15", "15 במרץ 2024", "15 במרץ 2024"),
        (DATE, "2024-03-15", "15 มี.ค. 2567", "15 มี.ค. 2567"),
        (DATE, "2024-05-15", "15 मई 2024", "15 मई 2024"),
        (DATE, "2024-03-15", "Ref 03152024", "03152024"),
        (DATE, "1999-03-15", "99/03/15", "99/03/15"),
        (TIME, "22:15:30", "at 10:15:30.25 pm", "10:15:30.25 pm"),
        (TIME, "00:00:00", "Closes 12 a.m.", "12 a.m"),
        (DATETIME, "2024-03-15T14:05:00", "15/03/2024 2:05 pm", "15/03/2024 2:05 pm"),
        (DATETIME, "2024-03-15T14:05:09Z", "at 2024-03-15T14:05:09Z", "2024-03-15T14:05:09"),
        (TIME, "09:30:00", "Opens 9:30", "9:30"),
    ],
)
def test_present_in_another_spelling(kind, value, text, printed):
    result = field(kind, value, text)
    assert result.signals.grounding == 1
    assert text[slice(*result.span)] == printed


@pytest.mark.parametrize(
    ("kind", "value", "text"),
    [
        (NUMBER, 200, "Total 1,200.00"),
        (NUMBER, 213.7, "Montant 48 213,70 €"),
        (NUMBER, 213.7, "Montant 48\xa0213,70 €"),
        (NUMBER, 1200, "Total 12.00"),
        (NUMBER, 12, "Total 12.65"),
        (NUMBER, 65, "Total 12.65"),
        (NUMBER, 1700, "Total 1,200.00"),
        (NUMBER, 7.25, "Adjustment -7.25"),
        (NUMBER, 7.25, "Adjustment -€7.25"),
        (NUMBER, 7.25, "Adjustment (7.25)"),
        (NUMBER, 7.25, "Adjustment 7.25-"),
        (NUMBER, 437, "Result (437)"),
        (TEXT, "56", "Balance -56"),
        (NUMBER, -7.25, "Adjustment 7.25"),
        (NUMBER, -20, "Pages 10-20"),
        (NUMBER, 15, "Dated 15/03/2024"),
        (NUMBER, 15, "Dated 2024-03-15"),
        (NUMBER, 2024, "Dated 2024-03-15"),
        (NUMBER, 295, "总价4295元"),
        (NUMBER, 48, "Montant 48 213,70 €"),
        (NUMBER, 7.25, "Знижка -₴7.25"),
        (NUMBER, 300, "折扣-300元"),
        (NUMBER, 1.2, "Load 1.2E+3 N"),
        (NUMBER, 100, "JPY▲100"),
        (NUMBER, 20, "Ottawa K1A 2E1"),
        (TEXT, "▲1,500", "合計 1,500"),
        (DATE, "2010-02-03", "Version 10.2.3"),
        (DATE, "1908-11-21", "08/11/21"),
        (TEXT, "INV-204", "Order PO-204"),
        (TEXT, "USD 100.00", "EUR 100.00"),
        (TEXT, "2.5 kg", "2.5 mg"),
        (TEXT, "(7.25)", "Adjustment 7.25"),
        (TEXT, "$56", "Credit -$56"),
        (TEXT, "5 mg", "Dose .5 mg"),
        (TEXT, "Flat 1/23", "Flat 12/3"),
        (TEXT, "김하", "김한"),
        (TIME, "14:05:09", "at 14:05:08"),
        (TEXT, "9263", "Client 009263"),
        (TEXT, "009263", "Client 9263"),
        (TEXT, "INV-204", "INV-2041"),
        (TEXT, "200.00", "Total 1,200.00"),
        (TEXT, "74.60", "Credit -74.60"),
        (TEXT, "15 mg", "Dose 1.5 mg"),
        (TEXT, "5 mg", "Dose 2.5 mg"),
        (TEXT, "2.5 mg", "Dose 25 mg"),
        (TEXT, "1234", "12\n34"),
        (TEXT, "12450", "12\t450"),
        (TEXT, "Elm", "Elmley Road"),
        (TEXT, "कमल", "कमला"),
        (TEXT, "DE44500105175407324931", "IBAN DE44 5001 0517 5407 3249 37"),
        (DATE, "2024-03-16", "15 March 2024"),
        (DATE, "2024-05-15", "15 March 2024"),
        (DATE, "2024-03-05", "15 March 2024"),
        (DATE, "2024-04-03", "2024-03-04"),
        (DATE, "2020-03-15", "15 March 2024"),
        (DATETIME, "2024-03-15T14:05:00", "15/03/2024 2:05 am"),
    ],
)
def test_not_present(kind, value, text):
    result = field(kind, value, text)
    assert result.signals.grounding < 0.9
    assert any("not in the text" in reason for reason in result.reasons)


@pytest.mark.parametrize(
    ("kind", "value"), [({"type": "boolean"}, True), ({"type": "null"}, None), (TEXT, " ")]
)
def test_what_no_text_spells_is_unmeasured(kind, value):
    assert field(kind, value, "true null").signals.grounding is None


def test_an_enum_label_counts_against_the_value_only_if_another_member_is_printed():
    currency = {"enum": ["EUR", "USD"]}
    assert field(currency, "EUR", "Total 5").signals.grounding is None
    assert field(currency, "EUR", "Total € 5").signals.grounding == 1
    assert field(currency, "USD", "Total € 5").signals.grounding == 0
    assert field(currency, "EUR", "Total USD 5").signals.grounding == 0


def test_without_a_document_the_text_signals_are_null():
    result = field(NUMBER, 5, None, quotes={"x": "5"})
    assert (result.signals.grounding, result.signals.citation, result.signals.ocr, result.span) == (None,) * 4


@pytest.mark.parametrize("line", ["{name} {price}", "{price} {name}", "{name}\n   {price}"])
def test_a_repeated_amount_maps_to_its_own_row(line):
    items = [{"name": name, "price": 4.5} for name in ("Tea", "Bun", "Tea", "Jam")]
    lines = [line.format(name=item["name"], price="4.50") + "\n" for item in items]
    result = llmconf.score(
        schema(items=rows(name=TEXT, price=NUMBER)), "".join(lines), [sample({"items": items})]
    )
    size = len(lines[0])
    assert [result.fields[f"items[{i}].price"].span[0] // size for i in range(4)] == [0, 1, 2, 3]


def test_a_repeated_amount_maps_to_its_quote_or_else_its_label():
    text = "Soup 9.00\nTotal 9.00\nCard 9.00"
    plain = llmconf.score(schema(total=NUMBER), text, [sample({"total": 9})])
    quoted = llmconf.score(schema(total=NUMBER), text, [sample({"total": 9}, quotes={"total": "Card 9.00"})])
    assert (plain.fields["total"].span, quoted.fields["total"].span) == ((16, 20), (26, 30))


def test_a_row_does_not_take_its_name_from_inside_another_row():
    items = [{"name": name, "price": 4.5} for name in ("Tea cake", "Jam", "Tea")]
    text = "Tea 4.50\nJam 4.50\nTea cake 4.50"
    result = llmconf.score(schema(items=rows(name=TEXT, price=NUMBER)), text, [sample({"items": items})])
    assert result.fields["items[2].price"].span == (4, 8)


def test_a_near_match_is_found_deep_in_a_long_text():
    text = "lorem ipsum dolor sit amet " * 4000 + "Harbourside Ch4ndlery Ltd" + " consectetur" * 500
    result = field(TEXT, "Harbourside Chandlery Ltd", text)
    assert 0.75 < result.signals.grounding < 0.9
    assert text[slice(*result.span)] == "Harbourside Ch4ndlery Ltd"


@given(st.text(max_size=30), st.text(max_size=30))
def test_spans_index_the_original_text_whatever_surrounds_the_value(before, after):
    text = f"{before} Quay Works {after}"
    assert text[slice(*field(TEXT, "quay works", text).span)] == "Quay Works"


@given(st.integers(1, 10**11), st.sampled_from([",.", ".,", "'.", "\xa0,", " ,"]))
def test_any_grouping_of_an_amount_is_present_and_the_next_cent_is_not(cents, marks):
    text = "Due " + f"{cents / 100:,.2f}".translate(str.maketrans(",.", marks))
    assert field(NUMBER, cents / 100, text).signals.grounding == 1
    assert field(NUMBER, (cents + 1) / 100, text).signals.grounding < 0.9


NOISE = st.text("0123456789 .,-/:()'\n\xa0$€eE²½٣年月日Mayßﬁ\ud800", max_size=40)


@given(NOISE, NOISE | st.floats(allow_nan=False, allow_infinity=False) | st.integers() | st.dates().map(str))
def test_no_text_or_value_breaks_the_search(text, value):
    for kind in (TEXT, DATE, DATETIME, TIME) if isinstance(value, str) else (NUMBER,):
        result = field(kind, value, text, quotes={"x": str(value)[::-1]})
        assert 0 < result.confidence < 1
        assert result.span is None or 0 <= result.span[0] < result.span[1] <= len(text)
