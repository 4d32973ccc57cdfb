"""Find an address that is only the target of a link. The page does not show it, but the model reads it."""

import html
import re

from llmconf._signals.grounding.match import TextMatch, per_document
from llmconf._text.amounts import PRESENT
from llmconf._text.index import Span, TextIndex
from llmconf._text.patterns import lazy_pattern

_MARKDOWN_LINK = lazy_pattern(r"\[[^\[\]]*+\]\(<?(?P<target>(?:[^\s()<>]|\([^\s()]*+\))++)")
_HTML_LINK = lazy_pattern(
    r"""<(?:a|img)\b[^<>]*?\s(?:href|src)=["']?(?P<target>[^\s"'<>]++)[^<>]*+>[^<\n]*+""", re.IGNORECASE
)
_START_OF_ADDRESS = lazy_pattern(r"(?:https?://|mailto:|tel:)(?:www\.)?|www\.|(?=/)", re.IGNORECASE)
"""A target without one of these is a file that a converter made, such as "img-7.jpeg"."""


def find_link_target(index: TextIndex, value: str) -> TextMatch | None:
    """Return the links that lead to exactly this address, if there are any."""
    spans = _links(index).get(_bare_address(value))
    return TextMatch(PRESENT, sorted(spans)) if spans else None


@per_document
def _links(index: TextIndex) -> dict[str, list[Span]]:
    links: dict[str, list[Span]] = {}
    for pattern in (_MARKDOWN_LINK, _HTML_LINK):
        for link in pattern.finditer(index.visible.source):
            if _START_OF_ADDRESS.match(link["target"]) and (address := _bare_address(link["target"])):
                links.setdefault(address, []).append(_shown_at(index, link.span()))
    return links


def _shown_at(index: TextIndex, source_span: Span) -> Span:
    """Return the span of a link's text, or of its line if it has none."""
    start, end = index.visible.visible_span(source_span)
    return (start, end) if index.text[start:end].strip() else index.line_span(index.line_of(start))


def _bare_address(address: str) -> str:
    address = html.unescape(address.strip())
    if address.lower().startswith("mailto:"):
        address = address.partition("?")[0]
    start = _START_OF_ADDRESS.match(address)
    return address[start.end() if start else 0 :].rstrip("/")
