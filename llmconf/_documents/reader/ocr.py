"""Read an image of a page with RapidOCR."""

import threading
from functools import cache
from typing import Any

from PIL.Image import Image

from llmconf._documents.reader.layout import PlacedWord, lines_of
from llmconf.errors import InputError

_LOCK = threading.Lock()


@cache
def _engine() -> Any:
    try:
        from rapidocr import RapidOCR
    except ImportError:
        raise InputError("this file needs OCR: pip install 'llmconf-extract[ocr]'") from None
    return RapidOCR(params={"Global.log_level": "critical"})


def read_page(page: Image) -> list[list[PlacedWord]]:
    with _LOCK:
        found = _engine()(page.convert("RGB"))
    words = []
    for text, score, corners in zip(
        found.txts or (), found.scores or (), found.boxes if found.txts else (), strict=True
    ):
        corners = corners / page.size
        left, top, right, bottom = map(float, (*corners.min(axis=0), *corners.max(axis=0)))
        words.append(PlacedWord(text, float(score), (left, top, right, bottom)))
    return lines_of(words)
