"""Find what a PDF page draws apart from its text layer, which may be a scan or text drawn as outlines."""

import ctypes
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pypdfium2 as pdfium  # type: ignore[import-untyped]
from pypdfium2 import raw

from llmconf._documents.reader.pdf import PageFrame

_MAX_NESTING = 32
_GRID = 100


@dataclass
class Graphics:
    """This holds handles of pdfium's, so it can be used only while its page is open."""

    image_boxes: list[np.ndarray] = field(default_factory=list)
    image_sizes: list[tuple[int, int]] = field(default_factory=list)
    """The width and height of each image, in its own pixels."""
    paths: list[Any] = field(default_factory=list)
    texts: list[Any] = field(default_factory=list)

    def covered(self) -> np.ndarray:
        """Return a grid over the page that is true where there is an image. A scan may come in strips."""
        grid = np.zeros((_GRID, _GRID), bool)
        for box in self.image_boxes:
            left, top, right, bottom = (box * _GRID).round().astype(int)
            grid[top:bottom, left:right] = True
        return grid

    def has_curves(self, count: int) -> bool:
        """Whether the paths have at least this many points of curves. A letter has about twenty."""
        for path in self.paths:
            for index in range(raw.FPDFPath_CountSegments(path)):
                kind = raw.FPDFPathSegment_GetType(raw.FPDFPath_GetPathSegment(path, index))
                if kind == raw.FPDF_SEGMENT_BEZIERTO:
                    count -= 1
                if count == 0:
                    return True
        return False

    def has_invisible_text(self) -> bool:
        """Whether the text is mostly invisible, as when an OCR program has made a scan searchable."""
        modes = [raw.FPDFTextObj_GetTextRenderMode(text) for text in self.texts]
        return modes.count(raw.FPDF_TEXTRENDERMODE_INVISIBLE) > len(modes) / 2


def graphics_of(page: pdfium.PdfPage, frame: PageFrame) -> Graphics:
    graphics = Graphics()
    objects = [raw.FPDFPage_GetObject(page, index) for index in range(raw.FPDFPage_CountObjects(page))]
    for kind, handle, matrix in _flattened(objects, pdfium.PdfMatrix(), 0):
        if kind == raw.FPDF_PAGEOBJ_TEXT:
            graphics.texts.append(handle)
        elif kind == raw.FPDF_PAGEOBJ_PATH:
            graphics.paths.append(handle)
        elif kind == raw.FPDF_PAGEOBJ_IMAGE:
            corners = _matrix_of(handle).multiply(matrix).on_rect(0, 0, 1, 1)
            graphics.image_boxes.append(frame.boxes(frame.rectangles(np.array([corners])))[0])
            width, height = ctypes.c_uint(), ctypes.c_uint()
            raw.FPDFImageObj_GetImagePixelSize(handle, width, height)
            graphics.image_sizes.append((width.value, height.value))
    return graphics


def _flattened(objects: list[Any], matrix: Any, depth: int) -> Iterator[tuple[int, Any, Any]]:
    """Yield the kind and handle of each object, with the matrix that puts its group on the page."""
    for handle in objects:
        kind = raw.FPDFPageObj_GetType(handle)
        if kind != raw.FPDF_PAGEOBJ_FORM:
            yield kind, handle, matrix
        elif depth < _MAX_NESTING:
            count = raw.FPDFFormObj_CountObjects(handle)
            inner = [raw.FPDFFormObj_GetObject(handle, index) for index in range(count)]
            yield from _flattened(inner, _matrix_of(handle).multiply(matrix), depth + 1)


def _matrix_of(handle: Any) -> Any:
    matrix = raw.FS_MATRIX()
    raw.FPDFPageObj_GetMatrix(handle, matrix)
    return pdfium.PdfMatrix.from_raw(matrix)
