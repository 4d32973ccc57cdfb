import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from llmconf._text.index import TextIndex
from llmconf._text.markup.visible import VisibleText


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        ("M&uuml;ller &amp; S&#246;hne &#x20AC;5", "Müller & Söhne €5"),
        ("&lt;b&gt;5&lt;/b&gt;", "<b>5</b>"),
        ("&minus;1&nbsp;200", "−1\xa0200"),
        ("Straße<br/>Köln<BR>DE", "Straße\nKöln\nDE"),
        ("**Summe:**1.**240**,50 and __12__", "Summe:1.240,50 and 12"),
        ("**合計：**1,200円", "合計：1,200円"),
        ("| Skonto | -*4,20* |", "Skonto\t-4,20"),
        ("        -**5.00**", "-5.00"),
        (r"INV\_7 \#4 (\$3.00) a\\b", r"INV_7 #4 ($3.00) a\b"),
        ("[Acme](https://acme.example/77) ![fig 3](data:image/png;base64,12)", "Acme"),
        ('<a href="/9" title="a > 8">Acme</a><!-- 42 -->', "Acme"),
        ('<!-- PageHeader="Acme &amp; Co" -->Total', "Acme & Co\nTotal"),
        ("<style>td { width: 40px }</style><p>5</p>", "5"),
        ('<input type="checkbox" checked> Ja <input type="checkbox"> Nein', "☒ Ja ☐ Nein"),
        ("<span>Anna</span><span>Berg</span>", "Anna Berg"),
        (
            "1<sup>er</sup> mai, 5 m<sup>2</sup>, Acme<sup>a</sup>, H<sub>2</sub>O",
            "1er mai, 5 m², Acme a, H2O",
        ),
        ("$19.<sup>99</sup> 812<sup>(1)</sup>", "$19.99 812⁽¹⁾"),
        (r"$\$ 1{,}200.50$ and $12 \%$ and $-7.5$", "$ 1,200.50 and 12 % and -7.5"),
        (r"$3^{\text {rd }}$ May, \(37^{\circ} \mathrm{C}\), $$\leq 5 \mu g$$", "3rd May, 37° C, ≤5 μg"),
        (r"Revenue ${ }^{1}$ 4,812$^{2}$", "Revenue ¹ 4,812²"),
        (
            r"$\mathbf{1 , 2 8 4 . 5 0}$ or $ 2 \mathrm{~kg} $ for $\pounds 5\!000$",
            "1,284.50 or 2 kg for £ 5000",
        ),
        (r'<math display="inline">250 \mathrm{mg}</math> -*4.20*', "250 mg -4.20"),
        ("<ul>\n<li>12</li>\n<li>4<sub>1</sub></li></ul><p>end</p>", "12\n4 1\nend"),
        (r"$\boxtimes$ Yes $\square$ No", "☒ Yes ☐ No"),
        ("Item | Price\n--- | ---:\nTea | 4 | extra\nEnd", "Item\tPrice\nTea\t4\textra\nEnd"),
        ("| a | b |\r\n|:-|-:|\r\n| x \\| y | 2 |\r\n", "a\tb\r\nx | y\t2"),
        ("| a | b |\n|---|---|\n| - | - |\n| Tea | - | 5 |", "a\tb\n-\t-\nTea\t-\t5"),
        (
            "<table>\n<tr>\n <td>\n  a\n </td>\n <td><p>1</p></td>\n</tr>\n<tr><td>b<td>2</table>",
            "a\t1\nb\t2",
        ),
        ("<tr><td></td><td colspan=2>a</td><td>**1**</td></tr>", "a\t\t1"),
        ("<tr><td>Loss</td><td>$</td><td>(812</td><td>)</td><td>(3</td><td>%)</td>", "Loss\t$\t(812)\t(3%)"),
        ("<td>(812&nbsp;</td><td>&nbsp;)(1)</td>", "(812)(1)"),
        (r"Deposit \(\$300.00\) 4,812[^1]", "Deposit ($300.00) 4,812¹"),
        ("| Loss | ( | € | 812 | ) |", "Loss\t(€812)"),
        ('<tr><td>Tea</td><td>4</td><td colspan="3', "Tea\t4"),
        ("<p>a <!-- never closed 5</p><script>6", "a <!-- never closed 5\n6"),
        ("\u202b18\u200f/04\u061c/2031\u202c שָׁלוֹם مُحَـــمَّد", "18/04/2031 שלום محمد"),
    ],
)
def test_markup_is_read_as_it_is_shown(source, shown):
    assert VisibleText(source).text.strip() == shown


PLAIN = [
    "Ann Lee <ann.lee@example.org>, <Company Name>",
    "PSA <5 and eGFR >60, a<b and c>d",
    "2*3*4 = 24, 2 * 3, **** **** 1234, snake_case_name, ________",
    "From $5 to $6, $41,000-$56,500, 5$ or 6$, US$5/US$6",
    "AT&T; R&D, $5 {net} or 6$, $ 5 or $ 6, 5$-6$, this __day of ____, 20__",
    "Tel 555 | Fax 556\n| 12.00",
    r"C:\Users\ann",
    "[net](300) 4111**1234**5678",
    "<Total>5</Total>",
]


@pytest.mark.parametrize("text", PLAIN)
def test_plain_text_stays_as_it_is(text):
    assert VisibleText(text).text == text


@pytest.mark.parametrize("text", PLAIN)
def test_plain_text_stays_as_it_is_beside_markup(text):
    assert VisibleText(f"<b>a</b>\n{text}").text == f"a\n{text}"


def test_plain_text_loads_no_parser():
    program = (
        "import sys; from llmconf._text.markup.visible import VisibleText\n"
        f"for text in {PLAIN[:7]!r}: VisibleText(text)\n"
        "assert not {'pyromark', 'pylatexenc'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


def test_a_line_break_in_a_cell_does_not_end_the_row():
    index = TextIndex("x<br>y\n| a<br>b | 1 |\n| c | 2 |")
    assert [index.text[slice(*index.line_span(line))] for line in range(4)] == ["x", "y", "a\nb\t1", "c\t2"]


MARKS = "<td> </td> <tr> </tr> <br> <b> </b> <sup> </sup> <p> <td < > &amp; & ** * _ | --- \\ $ { } ^ ( ) [ ]"
FRAGMENTS = [*MARKS.split(), " ", "\n", "\t", "\r", "\0", "é", "😀", "\ud800", "\u200f", "5", "Ж"]


@settings(derandomize=True, max_examples=300)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=25).map("".join))
def test_broken_markup_loses_no_text_and_spans_lead_back(source):
    visible = VisibleText(source)
    assert visible.text.count("Ж") == source.count("Ж")
    for offset, character in enumerate(visible.text):
        start, end = visible.source_span((offset, offset + 1))
        assert 0 <= start < end <= len(source)
        assert character != "Ж" or "Ж" in source[start:end]
