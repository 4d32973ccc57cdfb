"""Tell, without OCR, whether an image of a page shows anything beyond the words that are known."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from llmconf._documents.spans import Box

_MIN_CONTRAST = 16
_PRINT_CONTRAST = 64

# A letterhead has its print above and below this part of the page's height.
_BODY = (0.2, 0.8)
_STRIPS = 4
_MIN_STROKES_IN_A_ROW = 6
_LINE_HEIGHTS = (0.004, 0.06)
"""As shares of the page's height. Something lower is a rule, and something higher is a picture."""
_MIN_PRINTED_LINES = 3


def has_ink(image: Image.Image, outside: Sequence[Box] = ()) -> bool:
    """Whether the image is more than one flat colour, apart from what is in these boxes."""
    levels = np.asarray(image.convert("L"))
    is_outside = _outside(image, outside)
    return bool(is_outside.any() and np.ptp(levels[is_outside]) >= _MIN_CONTRAST)


def has_print_in_body(image: Image.Image, outside: Sequence[Box]) -> bool:
    """Whether the middle of the page has several lines of print, apart from what is in these boxes."""
    levels = np.asarray(image.convert("L"))
    is_dark = (levels < np.median(levels) - _PRINT_CONTRAST) & _outside(image, outside)
    top, bottom = (round(share * image.height) for share in _BODY)
    # Across the whole width, the lines of a skewed scan would run into each other.
    strips = np.array_split(is_dark[top:bottom], _STRIPS, axis=1)
    return any(_count_lines(strip, image.height) >= _MIN_PRINTED_LINES for strip in strips)


def _count_lines(is_dark: np.ndarray, page_height: int) -> int:
    """Count the runs of rows of pixels that each cross many strokes, and are as high as a line of print."""
    strokes = (is_dark[:, 1:] & ~is_dark[:, :-1]).sum(axis=1)
    edges = np.flatnonzero(np.diff(strokes >= _MIN_STROKES_IN_A_ROW, prepend=False, append=False))
    heights = (edges[1::2] - edges[::2]) / page_height
    lowest, highest = _LINE_HEIGHTS
    return int(((heights >= lowest) & (heights <= highest)).sum())


def _outside(image: Image.Image, boxes: Sequence[Box]) -> np.ndarray:
    is_outside = np.ones((image.height, image.width), bool)
    for box in boxes:
        left, top, right, bottom = (np.array(box) * (image.size * 2)).round().astype(int)
        is_outside[max(top - 2, 0) : bottom + 2, max(left - 2, 0) : right + 2] = False
    return is_outside
