"""Put a document's original file in a form that OpenAI and Anthropic both accept."""

import io
from typing import TYPE_CHECKING

from llmconf._documents.original import JPEG, PDF, PNG, TIFF, OriginalFile

if TYPE_CHECKING:
    from PIL.Image import Image

# These are Anthropic's limits, which are the tighter ones. Its 5 MB for an image counts the base64.
_MAX_IMAGE_BYTES = 3_750_000
_MAX_SIDE = 8_000
_MANY_IMAGES = 20
_MAX_SIDE_AMONG_MANY = 2_000
_MAX_BYTES_OF_ALL_IMAGES = 22_000_000

# Both providers shrink a larger image themselves, so a new image need be no larger.
_NEW_IMAGE_SIDE = 2_600
_JPEG_QUALITY = 88
_SHRINK_STEP = 0.8


def page_count(file: OriginalFile) -> int:
    """Count the pages without decoding them. Raise `InputError` if the file is unreadable or past a limit."""
    # The reader is imported late, so that plain text never loads the PDF and image libraries.
    from llmconf._documents.reader import images, pdf

    return pdf.page_count(file) if file.media_type == PDF else images.page_count(file)


def pages_to_send(file: OriginalFile) -> list[OriginalFile]:
    """Return a PDF as it is, and each page of an image upright and within the providers' limits.

    An image that needs no change keeps its own bytes. Raise `InputError` if the file is unreadable or past
    one of llmconf's limits.
    """
    from llmconf._documents.reader import images

    count = page_count(file)
    if file.media_type == PDF:
        return [file]
    if file.media_type != TIFF and len(file.content) <= _MAX_IMAGE_BYTES and images.is_plain(file, _MAX_SIDE):
        return [file]
    side = _MAX_SIDE_AMONG_MANY if count > _MANY_IMAGES else _NEW_IMAGE_SIDE
    max_bytes = min(_MAX_IMAGE_BYTES, _MAX_BYTES_OF_ALL_IMAGES // count)
    is_photo = file.media_type == JPEG
    return [_encoded(page, side, max_bytes, is_photo) for page in images.upright_pages(file)]


def _encoded(page: "Image", side: int, max_bytes: int, is_photo: bool) -> OriginalFile:
    """Return a PNG where one fits, and otherwise a JPEG, made smaller until it fits."""
    page.thumbnail((side, side))
    if not is_photo and len(content := _saved(page, "PNG")) <= max_bytes:
        return OriginalFile(content, PNG)
    while len(content := _saved(page, "JPEG")) > max_bytes:
        side = int(max(page.size) * _SHRINK_STEP)
        page.thumbnail((side, side))
    return OriginalFile(content, JPEG)


def _saved(page: "Image", image_format: str) -> bytes:
    stream = io.BytesIO()
    page.save(stream, image_format, quality=_JPEG_QUALITY)
    return stream.getvalue()
