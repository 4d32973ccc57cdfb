"""PaddleOCR: the JSON of version 3 and of its server, or the nested lists of version 2."""

from collections.abc import Iterator
from statistics import median
from typing import Any, NamedTuple

from llmconf._documents.builder import PageSize, TextBuilder, polygon_box, read_confidence, read_page_size
from llmconf._documents.content import FileContent, ParsedFile
from llmconf._documents.formats.phrases import Phrase, add_page
from llmconf.errors import InputError

NAME = "PaddleOCR JSON"
SUFFIXES = (".json",)

_CORNERS = 4
_WIDE = 2
"""A box shows the tilt of the page only if it is this many times as wide as it is high."""


class _Detection(NamedTuple):
    text: str
    score: Any
    corners: Any
    """Points from the top left, clockwise."""


class _Page(NamedTuple):
    number: int
    detections: list[_Detection]
    size: PageSize | None = None


def matches(content: FileContent) -> bool:
    if content.json_objects:
        return any("rec_texts" in _recognition(result) for result in _results(content.json_objects[:1]))
    return isinstance(content.json, list) and all(page is None or type(page) is list for page in content.json)


def read(content: FileContent) -> ParsedFile:
    pages = _pages_of_v3(content.json_objects) if content.json_objects else _pages_of_v2(content.json)
    builder = TextBuilder()
    for page in pages:
        phrases = [_phrase(detection) for detection in page.detections]
        add_page(builder, phrases, page.number, page.size, _slope(page.detections))
    return builder.finish()


def _pages_of_v2(pages: list[Any]) -> Iterator[_Page]:
    """A page is a list of `[corners, [text, score]]`, or null if it is blank."""
    if _is_v2_detection(pages[0]):  # Before 2.6, there was no list of pages.
        pages = [pages]
    for number, page in enumerate(pages, 1):
        yield _Page(number, [_Detection(text, score, corners) for corners, (text, score) in page or ()])


def _is_v2_detection(item: Any) -> bool:
    match item:
        case [list(), [str(), _]]:
            return True
    return False


def _pages_of_v3(objects: list[Any]) -> list[_Page]:
    results = list(_results(objects))
    page_count = results[0].get("page_count") or 0
    if 1 < len(results) < page_count:
        raise InputError(f"this is only {len(results)} of the {page_count} pages that PaddleOCR read")
    numbers = [(result.get("page_index") or 0) + 1 for result in results]
    if len(set(numbers)) < len(numbers):  # Each page was read from an image of its own.
        numbers = list(range(1, len(results) + 1))
    pages = [
        _Page(number, _detections(_recognition(result)), _page_size(result))
        for number, result in zip(numbers, results, strict=True)
    ]
    return sorted(pages, key=lambda page: page.number)


def _results(objects: list[Any]) -> Iterator[Any]:
    """Yield the result of each page. The server gives the sizes of the pages apart from them."""
    for item in objects:
        reply = item["result"] if isinstance(item.get("result"), dict) else item
        served = reply.get("ocrResults") or reply.get("layoutParsingResults")
        if not served:
            yield item["res"] if isinstance(item.get("res"), dict) else item
            continue
        data_info = reply.get("dataInfo") or {}
        sizes = dict(enumerate(data_info.get("pages") or [data_info]))
        for index, page in enumerate(served):
            yield sizes.get(index, {}) | page["prunedResult"]


def _recognition(result: Any) -> Any:
    """PP-Structure holds the OCR of the whole page beside its layout."""
    return result.get("overall_ocr_res") or result


def _detections(recognition: Any) -> list[_Detection]:
    texts = recognition["rec_texts"]
    nothing = [None] * len(texts)
    outlines = recognition.get("rec_polys")
    if not outlines and recognition.get("rec_boxes"):
        outlines = [[box[:2], box[2:]] for box in recognition["rec_boxes"]]
    # "dt_polys" also has the boxes whose text scored too low to be kept.
    if not outlines and len(recognition.get("dt_polys") or ()) == len(texts):
        outlines = recognition.get("dt_polys")
    columns = zip(texts, recognition.get("rec_scores") or nothing, outlines or nothing, strict=True)
    return [_Detection(*column) for column in columns]


def _page_size(result: Any) -> PageSize | None:
    """Return None also for a page that was turned or flattened, since its boxes do not fit the original."""
    preprocessing = result.get("doc_preprocessor_res") or {}
    was_turned = (preprocessing.get("angle") or 0) > 0
    if was_turned or preprocessing.get("model_settings", {}).get("use_doc_unwarping"):
        return None
    return read_page_size(result.get("width"), result.get("height"))


def _phrase(detection: _Detection) -> Phrase:
    box = polygon_box([coordinate for point in detection.corners or () for coordinate in point])
    return Phrase(detection.text, read_confidence(detection.score), box)


def _slope(detections: list[_Detection]) -> float:
    """Return the usual slope of the boxes' top edges."""
    slopes = []
    for detection in detections:
        if len(detection.corners or ()) == _CORNERS:
            (left, top_left), (right, top_right), _, (_, bottom_left) = detection.corners
            if right - left > _WIDE * abs(bottom_left - top_left):
                slopes.append((top_right - top_left) / (right - left))
    return median(slopes) if slopes else 0.0
