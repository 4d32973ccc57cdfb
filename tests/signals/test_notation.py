"""Each notation grounds the value that a person reads in it, and not those that are easily taken for it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from unicode_rbnf import RbnfEngine

import llmconf
from tests.signals.support import DATE, NUMBER, TEXT, field, sample, schema

TIME, BOOLEAN = {"type": "string", "format": "time"}, {"type": "boolean"}


def grounding(kind, value, text, name="x"):
    return llmconf.score(schema(**{name: kind}), text, [sample({name: value})]).fields[name].signals.grounding


def check(kind, text, right, wrong, name="x"):
    scores = {value: grounding(kind, value, text, name) for value in right + wrong}
    assert [value for value, score in scores.items() if score > 0.85] == right


@pytest.mark.parametrize(
    ("text", "right", "wrong"),
    [
        ("Umsatz 3,4 Mio. EUR", [3_400_000], [3.4, 34_000_000, 3400]),
        ("raised £1.2bn and $750K", [1.2e9, 750_000], [1.2e6, 1.2, 750, 75_000]),
        ("budget de 12 M€, soit 2,5 milliards", [12e6, 2.5e9], [12_000, 2.5e6]),
        ("R$ 4,7 milhões e 300 mil reais", [4.7e6, 300_000], [4700, 3e8]),
        ("2 mil millones de pesos", [2e9], [2000, 2e6]),
        ("выручка 15,3 млн руб., 40 тыс.", [15.3e6, 40_000], [15_300, 15.3]),
        ("₹2.5 crore and Rs. 12 lakh, ₹3 Cr", [25e6, 1.2e6, 3e7], [2.5e6, 12_000]),
        ("合同金额4.86万元", [48_600], [4.86, 4860, 486_000]),
        ("売上 1億2,300万円", [123_000_000], [1e8, 23e6, 2300]),
        ("3万5千円", [35_000], [30_000, 5000, 3]),
        ("금액 3억 5천만원", [350e6], [35e6]),
        ("人民币壹仟贰佰叁拾元伍角", [1230.5], [1230, 200, 5]),
        ("合同期限三年，统一管理", [3], [1]),
        ("between $3-5 million", [3e6, 5e6], [4e6]),
        ("Net loss ($1.2 million)", [-1.2e6], [1.2e9]),
        ("Change -4.5%", [-4.5, -0.045], [0.045, -0.45]),
        ("MwSt. 19 % auf 20 Stück", [19, 0.19], [1.9, 0.2]),
        ("VAT (20%), fee .5%, up 25 bps", [0.2, 0.005, 0.0025], [0.02, 0.25]),
        ("interest of five percent", [5, 0.05], [0.5]),
        ("Angaben in TEUR\nUmsatz 4.812", [4_812_000, 4812], [4_812_000_000, 48_120]),
        ("(en milliers d'euros)\nVentes 7 215", [7_215_000], [7.215e9]),
        ("（単位：百万円）\n売上高 8,214\n損失 △320", [8.214e9, -320e6], [8_214_000, 320e6]),
        ("£'000\nTurnover 912", [912_000], [912e6]),
        ("$000s\nSales 912", [912_000], [912e6]),
        ("(₹ in lakhs)\nIncome 41.20", [4_120_000], [41_200]),
        ("Dollars in millions\nSales 71.5\nMargin 12%", [71.5e6], [12e6, 71_500, 1e6]),
        ("Sales rose by 3 million euros\nStaff 48", [3e6], [48e6]),
        ("Total $1,000\nBoxes 48", [48], [48_000]),
        ("Pipe 25 m, 12 km, 4 MB, 30 min\nMilk $3.49 B", [25, 12, 4, 30, 3.49], [25e6, 12_000, 4e6, 3.49e9]),
        ("12 Mill Lane, 5 miles off", [12, 5], [5000]),
        ("Add 1 1/2 cups and ¾ tsp", [1.5, 0.75], [1, 2, 0.5]),
        ("a 1/3 share", [0.33, 0.333], [0.3, 3]),
        ("Page 1/2, dated 3/4/2026", [], [0.5, 0.75]),
        ("Note 17/20, rated 4.5/5", [17, 20, 4.5], [1720]),
        ("Salary $41,000 - $56,500, 10 kg-20 kg", [56_500, 20], [-56_500, -20]),
        ("Loss | ( | 4,812 | ) | (6.2%) | (4.8 | )%", [-4812, -6.2, -0.048], [4812, 4.8]),
        ("%18 KDV", [0.18], [1.8]),
        ("Total 12.50\nThousand Oaks, 100 Thousand Oaks Road", [12.5, 100], [12_500]),
        ("Paid 03/15", [], [3, 15]),
        ("金額 ¥12,000-", [12_000], [-12_000]),
        ("Gehalt 41.000 €-56.500 €", [41_000, 56_500], [-41_000, -56_500]),
        ("Loss\t(812\t)", [-812], [812]),
        ("within thirty (30) days", [30], [-30]),
        ("fünftausend Euro (5.000,00 €)", [5000], [-5000]),
    ],
)
def test_scales_fractions_and_signs(text, right, wrong):
    check(NUMBER, text, right, wrong)


@pytest.mark.parametrize(
    ("text", "right", "wrong"),
    [
        ("One Thousand Two Hundred Thirty-Four and 56/100 Dollars", [1234.56], [1234, 1000, 34, 200]),
        ("twelve dollars and fifty cents", [12.5], [12, 50]),
        ("two million, three hundred and five thousand", [2_305_000], [2e6, 305_000]),
        ("fifteen hundred crates for two and a half years", [1500, 2.5], [15, 2]),
        ("one and a half million, or three point two five", [1.5e6, 3.25], [1e6, 3]),
        ("half a million eggs, two dozen hens", [500_000, 24], [1e6, 2, 12]),
        ("Rupees Two Lakh Fifty Thousand Only", [250_000], [50_000, 2]),
        ("between one hundred and two hundred", [100, 200], [10_200]),
        ("minus forty degrees", [-40], [40]),
        ("for one year", [1], []),
        ("No one knows one of them. The twenty-first day. Two-thirds.", [], [1, 20, 2]),
        ("Payment is due once the tent is sent", [], [2, 11, 10]),
        ("Die Frist beträgt vierzehn Tage für eine Partei", [14], [4, 10, 1]),
        ("Eintausendzweihundertfünfzig", [1250], [1000, 50]),
        ("la somme de quatre-vingt-dix-sept euros, vingt-six jours", [97, 26], [80, 17, 4, 6]),
        ("la suma de dos mil quinientos pesos", [2500], [2000, 500]),
        ("importo di duemilatrecento euro", [2300], [300]),
        ("Сумма прописью: пять тысяч двести рублей 50 копеек", [5200.5], [5000, 200]),
        ("Terbilang: dua juta lima ratus ribu rupiah", [2_500_000], [500_000]),
    ],
)
def test_numbers_in_words(text, right, wrong):
    check(NUMBER, text, right, wrong)


LEADS = {
    "en": "The sum is",
    "de": "Der Betrag ist",
    "fr": "Le montant est",
    "es": "El importe es",
    "pt": "Valor por extenso",
    "it": "Il importo",
    "nl": "Het bedrag",
    "sv": "Belopp att betala",
    "pl": "Kwota słownie",
    "ru": "Сумма прописью",
    "tr": "Yalnız tutar",
    "id": "Jumlah terbilang",
}


@given(st.sampled_from(sorted(LEADS)), st.integers(101, 9_999_999))
def test_any_spelled_number_is_present_and_the_next_is_not(language, number):
    words = RbnfEngine.for_language(language).format_number(number).text
    check(NUMBER, f"{LEADS[language]}: {words}.", [number], [number + 1])


def test_a_field_may_ask_for_the_number_without_its_scale():
    assert grounding(NUMBER, 3.4, "Sales of $3.4 million", "sales_in_millions") == 1
    assert grounding({**NUMBER, "description": "In USD m"}, 3.4, "Sales of $3.4 million") == 1


def test_a_wrong_power_of_ten_is_worse_than_a_lost_decimal_mark():
    assert grounding(NUMBER, 44.9, "Total 4490") == grounding(NUMBER, 15, "Total 1500") == 0.5
    for value, text in [(449, "Total 44.90"), (48_150, "Total 4815"), (3.4e9, "3.4 million")]:
        assert grounding(NUMBER, value, text) < 0.4


def test_a_bound_is_no_measurement():
    assert grounding(NUMBER, 0.5, "CRP <0.5", "result") < 0.4
    assert grounding(NUMBER, 0.5, "CRP <0.5", "limit") == grounding(TEXT, "0.5", "CRP <0.5", "limit") == 1


@pytest.mark.parametrize(
    ("text", "right", "wrong"),
    [
        ("CRP < 0,5 mg/l", ["<0.5", "< 0,5 mg/l"], ["0.5", ">0.5", "≤0.5", "0,5 mg/l"]),
        ("Age >= 18", ["≥18", ">=18"], [">18", "18", "<=18"]),
        ("CRP 0.5", ["0.5"], ["<0.5"]),
        ("less than 5 mm", ["<5 mm"], [">5 mm"]),
        ("> 12 Quay Road\nnext -> 15, id <4471>", ["12 Quay Road", "15", "4471"], []),
        ("<n1:Street>8633 Quay Road</n1:Street>", ["8633 Quay Road"], []),
        ("Group O+, Rh; skills: C++, F#", ["O+", "C++", "F#"], ["O-", "O", "C", "C#"]),
        ("Group B positive, rated AA-", ["B+", "AA-"], ["B-", "AA", "AA+"]),
        ("Sphere -2.50, stored at -18 °C", ["-2.50", "-18 °C"], ["+2.50", "18 °C"]),
        (
            "Mail a.b-c@mail.example.org.",
            ["A.B-C@mail.example.org"],
            ["b-c@mail.example.org", "a.b-c@mail.example"],
        ),
        ("Virus: not detected", ["Not detected"], ["Detected"]),
        ("判定：不合格", ["不合格"], ["合格"]),
        ("Az. 12/345/678, PO-88-A", ["12/345/678", "PO-88-A"], ["12/345", "345/678", "PO-88"]),
        ("Card 4111 2222 3333 4444 12.50", ["4111222233334444"], ["4111 2222 3333", "222233334444"]),
        ("No.4471, years 2019-2021, 90210-1234", ["4471", "2019", "2021", "90210"], []),
        ("Total $1,200.00", ["1200", "USD 1200.00", "1.200,00"], ["120", "EUR 1200.00"]),
        ("Grant of $3.4 million", ["$3,400,000", "3400000", "$3.4M"], ["$3.4B", "$340,000"]),
        ("three years at 15 percent", ["3 years", "15%"], ["3 months", "4 years"]),
        ("le 14 mars 2031", ["14.03.2031", "March 14, 2031", "2031-03"], ["15.03.2031", "2031-04"]),
        ("09/2027 - 2031年3月, Oct '29", ["2027-09", "March 2031", "2029-10"], ["2027-03", "2031-09"]),
        ("Jan – Mar 2031, expires 09/27", ["2031-01", "2027-09"], ["2031-02"]),
        ("www.quay-works.example", ["www.quay-works.example"], ["www.quayworks.example"]),
        ("Phone 416.555.0188", ["+14165550188"], ["+444165550188"]),
        ("Abfahrt 14.45 Uhr", ["2:45 PM", "14:45"], ["2:45 AM"]),
        ("Tel. 030 / 901820-11, Deutschland", ["+493090182011"], ["+433090182011", "+4930901820"]),
        ("Call (415) 555-0132", ["+1 415 555 0132", "415-555-0132"], ["+14155550133"]),
        ("Tél 0033 1 42 68 53 00", ["+33142685300", "01 42 68 53 00"], ["+32142685300"]),
        ("Call 1-800-555-0199", ["+18005550199", "800-555-0199"], ["+448005550199"]),
    ],
)
def test_marks_and_respellings_in_a_text_field(text, right, wrong):
    check(TEXT, text, right, wrong)


@pytest.mark.parametrize(
    ("text", "right", "wrong"),
    [
        (
            "12/15/2030 - 01/14/2031\n12/20 Cafe\n01/03 Bus",
            ["2030-12-20", "2031-01-03"],
            ["2031-12-20", "2031-03-01"],
        ),
        ("Statement date 5 Jan 2031\nDec 28  Cafe", ["2030-12-28"], ["2031-12-28", "2030-12-27"]),
        (
            "Auszug März 2031\n14.03. Miete\n15.03 Strom 41,20",
            ["2031-03-14", "2031-03-15"],
            ["2031-03-16", "2030-03-14"],
        ),
        ("Year 2031\n14 Mar 15 Mar Cafe\n20 Mar  24 Hour Gym", ["2031-03-15", "2031-03-20"], ["2031-03-24"]),
        ("2031年3月分\n3月14日 振込", ["2031-03-14"], ["2031-03-15"]),
        ("14 Mar Cafe", [], ["2031-03-14"]),
        ("Issued 1 Feb 2031, born 14 Mar 1980", ["1980-03-14"], ["2031-03-14"]),
        (
            "Issued 1 Feb 2031\nAdd 1/2 cup, pages 2-3, fee 12.02",
            [],
            ["2031-01-02", "2031-02-03", "2031-02-12"],
        ),
        ("3–5 March 2026", ["2026-03-03", "2026-03-05"], ["2026-03-04", "2025-03-03"]),
        ("March 3-15, 2026", ["2026-03-03", "2026-03-15"], ["2015-03-03"]),
        ("1 June – 30 August 2031", ["2031-06-01", "2031-08-30"], ["2030-06-01"]),
        ("du 01/03/2031 au 31/03/2031\n05/03 CB", ["2031-03-05"], ["2031-05-03"]),
        ("วันที่ 18/04/67, 14 7月/JUL 1988", ["2024-04-18", "1988-07-14"], ["1967-04-18"]),
        ("du 1er au 30 juin 2031", ["2031-06-01"], ["2031-01-30"]),
        ("vom 1. bis 15.06.2031", ["2031-06-01"], ["2031-06-02"]),
        ("01.06.-30.06.2031", ["2031-06-01", "2031-06-30"], ["2031-01-06"]),
        ("Dec 28 - Jan 3, 2031", ["2030-12-28", "2031-01-03"], ["2031-12-28"]),
        ("2031年6月1日～30日", ["2031-06-30"], ["2031-06-29"]),
        ("H31.4.30 / 113/04/18", ["2019-04-30", "2024-04-18"], ["2030-04-30"]),
        ("18 เม.ย. 67 / 18 เมษายน พ.ศ. 2566", ["2024-04-18", "2023-04-18"], ["1967-04-18"]),
        ("03 AUG /AOÛT 85, 14.III.2031", ["1985-08-03", "2031-03-14"], ["2031-02-14"]),
        ("the twenty-first day of March, 2031", ["2031-03-21"], ["2031-03-01"]),
        ("二〇三一年三月十四日", ["2031-03-14"], ["2031-03-04"]),
    ],
)
def test_dates_that_lack_a_part_or_have_a_short_form(text, right, wrong):
    check(DATE, text, right, wrong)
    # A long text is searched only near its digits.
    check(DATE, f"{'Some words. ' * 100}\n{text}\n{'More words. ' * 100}", right, wrong)


@pytest.mark.parametrize(
    ("text", "right", "wrong"),
    [
        ("午後3時30分", ["15:30:00"], ["03:30:00"]),
        ("오전 9시, 3時間", ["09:00:00"], ["21:00:00", "03:00:00"]),
        ("à 14 h 30, um 9 Uhr", ["14:30:00", "09:00:00"], ["14:00:00"]),
        ("2:00-4:30 pm and 11-1 pm", ["14:00:00", "16:30:00"], ["02:00:00", "23:00:00"]),
        ("from noon to midnight", ["12:00:00", "00:00:00"], []),
    ],
)
def test_times(text, right, wrong):
    check(TIME, text, right, wrong)


@pytest.mark.parametrize(
    ("text", "right", "wrong"),
    [
        ("Total £9.50", ["GBP"], ["EUR", "USD", "EGP"]),
        ("Total $9.50", ["USD"], ["EUR", "CAD"]),
        ("Sydney, Australia\nTotal $9.50", ["AUD"], ["USD"]),
        ("Total R$ 9,50", ["BRL"], ["USD", "ZAR"]),
        ("Total C$9.50", ["CAD"], ["USD"]),
        ("Total US$9.50, Singapore", ["USD"], ["SGD"]),
        ("Razem 9,50 zł", ["PLN"], ["CZK"]),
        ("Summa 95 kr, Sverige, att betala", ["SEK"], ["NOK"]),
        ("合計 950円 (¥950)", ["JPY"], ["CNY"]),
        ("总计 950 美元", ["USD"], ["CNY"]),
        ("in Schweizer Franken", ["CHF"], ["EUR", "XOF"]),
        ("five hundred euros; try all of them", ["EUR"], ["TRY", "ALL"]),
        ("Итого 950 руб.", ["RUB"], ["UAH"]),
    ],
)
@pytest.mark.parametrize("name", ["currency", "x"])
def test_currency_codes(text, right, wrong, name):
    check(TEXT, text, right, wrong, name)
    check({"enum": right + wrong}, text, right, wrong, name)


@pytest.mark.parametrize(
    ("text", "right", "wrong"),
    [
        ("Wien, Österreich. Visit us at noon", ["AT", "AUT", "Austria"], ["AU", "US", "Australia"]),
        ("Madrid, Espagne, rue de Lyon", ["ES"], ["DE"]),
        ("Santa Fe, New Mexico, U.S.A.", ["US", "USA"], ["MX"]),
        ("Port Moresby, Papua New Guinea", ["PG"], ["GN"]),
        ("東京都 日本", ["JP"], ["CN"]),
        ("Delft, NL\nCONTACT US. MADE IN ITALY", ["NL", "IT"], ["US", "IN"]),
    ],
)
def test_country_codes(text, right, wrong):
    check(TEXT, text, right, wrong, "country")


def test_a_unit_or_a_state_is_no_country():
    assert grounding(TEXT, "KG", "Flour 12 kg") == 1
    assert grounding(TEXT, "CA", "Toronto, Canada", "state") < 0.9


@pytest.mark.parametrize(
    "text",
    [
        "[ ] Rent [x] Own [ ] Other",
        "- [ ] Rent\n- [X] Own\n- [ ] Other",
        "Home: ( ) Rent (•) Own ( ) Other",
        "___ Rent  _X_ Own  ___ Other",
        "Rent ☐ Own ☑ Other ☐",
        "Home: Rent [ ]  Own [x]  Other [ ]  Since: 2020",
        "| Rent | ☐ |\n| Own | ☒ |\n| Other | ☐ |",
        "□Rent　■Own　□Other",
        "○ Rent ● Own ○ Other (say which)",
        "Home:\n:unselected:\nRent\n:selected:\nOwn\n:unselected:\nOther",
        "Rent\n:unselected:\nOwn\n:selected:\nOther\n:unselected:",
        "| | Rent | Own | Other |\n| Home | ☐ | ☒ | ☐ |",
        "If you rent, name the landlord.\n☐ Rent ☒ Own ☐ Other",
    ],
)
def test_only_the_ticked_option_is_present(text):
    check(TEXT, text, ["Own"], ["Rent", "Other"])
    check({"enum": ["Rent", "Own", "Other"]}, text, ["Own"], ["Rent", "Other"])
    listed = llmconf.score(schema(x={"type": "array", "items": TEXT}), text, [sample({"x": ["Own", "Rent"]})])
    assert [listed.fields[f"x[{row}]"].signals.grounding > 0.85 for row in (0, 1)] == [True, False]


@pytest.mark.parametrize(
    "text", ["□ Rent\n□ Own", "○ Rent\n○ Own", "(x) Own, (xi) Rent", "☐ Rent\nHome: Rent"]
)
def test_a_bullet_is_no_empty_box_and_a_written_answer_counts(text):
    assert grounding(TEXT, "Rent", text) == 1


@pytest.mark.parametrize(
    "text",
    [
        "Do you smoke? ☐ Yes ☒ No\nDiabetic: ☒ Yes ☐ No",
        "Smoker: Yes ☐ No ☒   Diabetic: Yes ☒ No ☐",
        "Smoker?\n[ ] Yes\n[x] No\nDiabetic?\n[x] Yes\n[ ] No",
        "          Yes  No\nSmoker    ☐    ☒\nDiabetic  ☒    ☐",
        "☐ Smoker  ☒ Diabetic",
    ],
)
def test_a_field_is_judged_by_its_own_question(text):
    check(BOOLEAN, text, [False], [True], "is_smoker")
    check(BOOLEAN, text, [True], [False], "diabetic")
    assert grounding(BOOLEAN, True, text, "pregnant") is None
    if "Yes" in text:
        check({"enum": ["Yes", "No"]}, text, ["No"], ["Yes"], "smoker")


@pytest.mark.parametrize(
    ("text", "changed"),
    [("Pets: ☐ Cat ☒ Dog", "Pets: ☒ Cat ☐ Dog"), ("☐ Cat  ☒ Dog", "☒ Cat"), ("CRP <0.5 mg", "CRP >0.5 mg")],
)
def test_a_quote_must_keep_its_ticks_and_comparators(text, changed):
    assert field(BOOLEAN, True, text, quotes={"x": text}).signals.citation == 1
    assert field(BOOLEAN, True, text, quotes={"x": changed}).signals.citation <= 0.5


PIECES = ["☐", "☒", "[x]", "\n", " ", ":", "-", "/", ".", "3", "14", "2031", "Mar", "one", "hundred", "and"]
PIECES += ["million", "%", "½", "万", "十", "$", "<", "+", "(", ")", "in", "Yes", "x", "İ", "0", "dozen", "ſ"]
NOISE = st.lists(st.sampled_from(PIECES), max_size=14).map("".join)


@given(NOISE, NOISE | st.booleans() | st.sampled_from([0, 3, 100, 0.5, 14e6, 1e300, "2031-03-14", "USD"]))
def test_no_mix_of_notations_breaks_the_search(text, value):
    result = field({}, value, text, quotes={"x": text[::-1]})
    assert result.span is None or 0 <= result.span[0] < result.span[1] <= len(text)


@pytest.mark.parametrize(
    ("text", "right", "wrong"),
    [
        ("ref 1745, leaves 0930 hrs", ["09:30"], ["17:45"]),
        ("31 bags mixed 4:1", ["4:1"], ["3:1"]),
        ("12 pipes of 3/4 inch", ["3/4"], ["1/2"]),
    ],
)
def test_a_time_ratio_or_fraction_is_not_in_a_plain_number_with_its_digits(text, right, wrong):
    check(TEXT, text, right, wrong)
