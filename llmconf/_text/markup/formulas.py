"""LaTeX formulas and superscripts, in which OCR engines set ordinary numbers, units and ordinals."""

import html
import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any

from llmconf._text.markup.edits import Edit
from llmconf._text.patterns import lazy_pattern

_MAX_LENGTH = 300
"""A longer formula is real mathematics, and is left as it is."""

_BODY = rf"(?:\\.|[^$\\\t\n]){{1,{_MAX_LENGTH}}}+"
_FORMULA = lazy_pattern(
    # As in Pandoc, no space is just inside the dollar signs and no digit follows: "$5 or $6" is no formula.
    rf"\$(?<!\\\$)(?!\s)(?P<inline>{_BODY})(?<!\s)\$(?!\d)"
    rf"|\$(?<!\\\$) (?P<padded>{_BODY})(?<= )\$(?! ?\d)"
    rf"|\$\$\s?(?P<display>{_BODY})\s?\$\$"
    rf"|\\\((?P<round>(?:\\[^()\n]|[^\\\t\n]){{1,{_MAX_LENGTH}}}+)\\\)"
    rf"|\\\[(?P<square>(?:\\[^][\n]|[^\\\t]){{1,{_MAX_LENGTH}}}+)\\\]"
    rf"|<math[^<>]{{0,{_MAX_LENGTH}}}+>(?P<element>[^<]{{1,{_MAX_LENGTH}}}+)</math>"
)
_LATEX = lazy_pattern(r"\\[A-Za-z$%#,;! ]|\{[.,]\}|\^|_\{")
_COMMAND = lazy_pattern(r"\\[A-Za-z]{2}")
_ESCAPED_LOSS = lazy_pattern(r"\\\((?:\\?[$€£])?\d+[.,][\d.,]+\\\)")
"""In a text with no other LaTeX, these are Markdown's escapes of the brackets that mark a loss."""
_BARE_NUMBER = lazy_pattern(r" ?[-+<>(]? ?\d[\d.,]*\)? ?")
_TAG = lazy_pattern(r"</?[A-Za-z]+[ />]")
_SCRIPT = lazy_pattern(r"(?<!\\)([_^]) *(\{(?:[^{}]|\{[^{}]*\})*+\}|\\[A-Za-z]+|\w)")
_UNESCAPED = lazy_pattern(r"(?<!\\)[%&#]")
# LaTeX prints no space in "1 , 2 5 0", and engines that write it token by token rely on that.
_SPACED_DIGITS = lazy_pattern(r"(?<![\w.,])\d(?: [\d.,])+(?![\w.,])")
_UNKNOWN_TO_CONVERTER = {r"\euro": "€", r"\pounds": "£", r"\yen": "¥", r"\!": ""}
_SPACES = lazy_pattern(r"\s+")
_USUAL_SYMBOLS = str.maketrans("∘□⊠⩽⩾", "°☐☒≤≥")

_RAISED = str.maketrans("0123456789+-−()", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁽⁾")
_ENDS_IN_DECIMAL_MARK = lazy_pattern(r"\d[.,]\Z")
_CENTS = lazy_pattern(r"\d\d")


def formula_edits(text: str) -> Iterator[Edit]:
    """Replace each formula with what it prints."""
    if "\\" not in text and text.count("$") < 2 and "<math" not in text:
        return
    has_commands = _COMMAND.search(text) is not None
    for match in _FORMULA.finditer(text):
        if not has_commands and _ESCAPED_LOSS.fullmatch(match[0]):
            continue
        formula = match[match.lastgroup or 0]
        if _LATEX.search(formula):
            printed = None if _TAG.search(formula) else _printed(html.unescape(formula))
            if printed is not None:
                yield Edit(*match.span(), printed or " ")
        elif _is_bare_number(match, formula):
            yield Edit(*match.span(), formula.strip())


def _is_bare_number(match: re.Match[str], formula: str) -> bool:
    """Tell "$-7.5$" from the two amounts of "5$-6$" or "$ 5 $ 6", and from escaped square brackets."""
    follows_a_digit = match.string[match.start() - 1 : match.start()].isdigit()
    if follows_a_digit or match.lastgroup in ("padded", "square"):
        return False
    return _BARE_NUMBER.fullmatch(formula) is not None


def raised(superscript: str, before: str) -> str:
    """Spell a superscript so that a footnote's mark joins neither the number nor the word before it."""
    if _CENTS.fullmatch(superscript) and _ENDS_IN_DECIMAL_MARK.search(before):
        return superscript
    if superscript[:1].isalpha() and before[-1:].isalpha():
        return f" {superscript}"
    return superscript.translate(_RAISED)


@lru_cache(maxsize=1024)
def _printed(formula: str) -> str | None:
    """Return the text that a formula prints, or None if it cannot be read."""
    formula = _SPACED_DIGITS.sub(lambda digits: digits[0].replace(" ", ""), formula)
    for command, symbol in _UNKNOWN_TO_CONVERTER.items():
        formula = formula.replace(command, symbol)
    try:
        # LaTeX would take an unescaped percent sign for the start of a comment, and lose the rest.
        printed = _plain(_SCRIPT.sub(_script, _UNESCAPED.sub(r"\\\g<0>", formula)))
    except Exception:
        # The converter raises errors of many kinds when a command lacks its arguments.
        return None
    return _SPACES.sub(" ", printed).translate(_USUAL_SYMBOLS)


def _script(match: re.Match[str]) -> str:
    """Spell a superscript or a subscript, which the converter would leave with its ^ or _."""
    printed = _plain(match[2])
    return raised(printed, match.string[: match.start()]) if match[1] == "^" else printed


def _plain(latex: str) -> str:
    return str(_converter().latex_to_text(latex)).strip()


@cache
def _converter() -> Any:
    # Few documents have a formula, so the others do not wait for this import.
    from pylatexenc.latex2text import LatexNodes2Text  # type: ignore[import-untyped]

    return LatexNodes2Text()
