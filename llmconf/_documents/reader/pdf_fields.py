"""Read what was filled in on a PDF page: form fields and typed notes, which the text layer leaves out."""

import ctypes
import re
import textwrap
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pypdfium2 as pdfium  # type: ignore[import-untyped]
from pypdfium2 import raw

from llmconf._documents.reader.pdf import PageFrame
from llmconf._documents.reader.right_to_left import in_page_order
from llmconf._documents.reader.words import PlacedWord
from llmconf.errors import InputError

_TICKED, _UNTICKED = "☒", "☐"
_NOT_SHOWN = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW
_TICK_FIELDS = (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON)
_CHOICE_FIELDS = (raw.FPDF_FORMFIELD_COMBOBOX, raw.FPDF_FORMFIELD_LISTBOX)

# A field gives its rectangle and not the place of each word, so its words are laid out in a usual type.
_TYPE_POINTS = 11
_CHARACTER_WIDTH = 0.5
_MAX_ONE_LINE_HEIGHT = 3


@contextmanager
def form_of(document: pdfium.PdfDocument) -> Iterator[Any]:
    """Yield pdfium's handle on the document's form fields. No script in them is run."""
    if document.get_formtype() == raw.FORMTYPE_XFA_FULL:
        raise InputError(
            "the PDF is an XFA form, which only Adobe's programs can show; print it to a new PDF"
        )
    # `document.init_forms` would log a warning for many ordinary forms.
    settings = raw.FPDF_FORMFILLINFO(version=2)
    form = raw.FPDFDOC_InitFormFillEnvironment(document, settings)
    try:
        yield form
    finally:
        raw.FPDFDOC_ExitFormFillEnvironment(form)


def filled_words(page: pdfium.PdfPage, form: Any, frame: PageFrame, angle: float) -> list[PlacedWord]:
    """Return the words of the fields and notes, taking them to run at the same angle as the page's text."""
    count = raw.FPDFPage_GetAnnotCount(page)
    if count == 0:
        return []
    words = []
    # This also finds the fields that a merged file no longer lists in its form.
    raw.FORM_OnAfterLoadPage(page, form)
    try:
        for index in range(count):
            annotation = raw.FPDFPage_GetAnnot(page, index)
            corners = raw.FS_RECTF()
            raw.FPDFAnnot_GetRect(annotation, corners)
            text = _shown_text(annotation, form)
            raw.FPDFPage_CloseAnnot(annotation)
            rectangles = frame.rectangles(
                np.array([[corners.left, corners.top, corners.right, corners.bottom]])
            )
            if text.strip() and frame.shows(rectangles)[0]:
                words += _laid_out(text, rectangles[0], frame, angle)
    finally:
        raw.FORM_OnBeforeClosePage(page, form)
    return words


def _shown_text(annotation: Any, form: Any) -> str:
    if raw.FPDFAnnot_GetFlags(annotation) & _NOT_SHOWN:
        return ""
    subtype = raw.FPDFAnnot_GetSubtype(annotation)
    if subtype == raw.FPDF_ANNOT_FREETEXT:
        return _string(raw.FPDFAnnot_GetStringValue, annotation, b"Contents")
    return _field_text(annotation, form) if subtype == raw.FPDF_ANNOT_WIDGET else ""


def _field_text(widget: Any, form: Any) -> str:
    kind = raw.FPDFAnnot_GetFormFieldType(form, widget)
    if kind in _TICK_FIELDS:
        return _TICKED if raw.FPDFAnnot_IsChecked(form, widget) else _UNTICKED
    if kind in _CHOICE_FIELDS:
        options = range(raw.FPDFAnnot_GetOptionCount(form, widget))
        chosen = [option for option in options if raw.FPDFAnnot_IsOptionSelected(form, widget, option)]
        labels = [_string(raw.FPDFAnnot_GetOptionLabel, form, widget, option) for option in chosen]
        return ", ".join(labels) or _string(raw.FPDFAnnot_GetFormFieldValue, form, widget)
    is_password = raw.FPDFAnnot_GetFormFieldFlags(form, widget) & raw.FPDF_FORMFLAG_TEXT_PASSWORD
    if kind == raw.FPDF_FORMFIELD_TEXTFIELD and not is_password:
        return _string(raw.FPDFAnnot_GetFormFieldValue, form, widget)
    return ""


def _string(function: Callable[..., int], *arguments: Any) -> str:
    """Call a pdfium function that writes UTF-16 into a buffer, once for its size and once to fill it."""
    size = function(*arguments, None, 0)
    buffer = ctypes.create_string_buffer(size)
    function(*arguments, ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), size)
    return buffer.raw.decode("utf-16-le", "replace").replace("\0", "")


def _laid_out(text: str, rectangle: np.ndarray, frame: PageFrame, angle: float) -> list[PlacedWord]:
    cos, sin = np.cos(np.radians(angle)), np.sin(np.radians(angle))
    along, down = np.array([cos, sin]), np.array([-sin, cos])
    centre, sides = (rectangle[:2] + rectangle[2:]) / 2, rectangle[2:] - rectangle[:2]
    width, height = sides @ abs(along), sides @ abs(down)
    if width <= 0 or height <= 0:
        return []
    size = _TYPE_POINTS * abs(frame.matrix).max()
    lines = text.strip().splitlines()
    if height > _MAX_ONE_LINE_HEIGHT * size:
        characters = max(1, int(width / (_CHARACTER_WIDTH * size)))
        wrapper = textwrap.TextWrapper(characters, break_long_words=False, break_on_hyphens=False)
        lines = [part for line in lines for part in wrapper.wrap(line)]
        line_height = min(size, height / len(lines))
    else:
        line_height = height / len(lines)
    size = min(size, line_height)
    step = min(_CHARACTER_WIDTH * size, width / max(map(len, lines)))
    # Each word gets the whole field's box, since only that is known to hold it.
    box = tuple(frame.boxes(rectangle).tolist())
    words = []
    for number, line in enumerate(lines):
        x, y = (centre - along * width / 2 + down * ((number + 0.5) * line_height - height / 2)).tolist()
        for match in re.finditer(r"\S+", " ".join(in_page_order(line.split()))):
            words.append(
                PlacedWord(match[0], None, box, x, y, angle, size, match.start() * step, match.end() * step)
            )
    return words
