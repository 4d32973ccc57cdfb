"""Decode the pages of an image file as a viewer shows them: upright, opaque, and grey or RGB."""

import io
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from PIL import ExifTags, Image, ImageOps
from PIL.ImageFile import ImageFile
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile
from PIL.TiffImagePlugin import TiffImageFile
from PIL.WebPImagePlugin import WebPImageFile

from llmconf._documents.original import JPEG, PNG, TIFF, WEBP, OriginalFile
from llmconf.errors import InputError, LimitError
from llmconf.limits import MAX_PAGES, MAX_PIXELS

# `Image.open` would try other formats too, and would warn of a large image before it can be refused here.
_DECODERS: dict[str, type[ImageFile]] = {
    PNG: PngImageFile,
    JPEG: JpegImageFile,
    WEBP: WebPImageFile,
    TIFF: TiffImageFile,
}
_PLAIN_MODES = ("1", "L", "P", "RGB")
_UPRIGHT = 1
_SIDEWAYS = (5, 6, 7, 8)
_THUMBNAIL_FLAG = 1
_WHITE = 255
_MIN_STRETCH, _MAX_STRETCH = 1.2, 4


def page_frames(file: OriginalFile) -> list[int]:
    """Return the frames that are pages, after checking them all against the limits. None is decoded."""
    with _opened(file) as image:
        return _page_frames(image)


def page_count(file: OriginalFile) -> int:
    return len(page_frames(file))


def upright_page(file: OriginalFile, frame: int) -> Image.Image:
    """Decode one of the `page_frames`. The boxes of its words are fractions of this image."""
    with _opened(file) as image:
        image.seek(frame)
        stretch = _stretch(image)
        return _with_square_pixels(_opaque(ImageOps.exif_transpose(image)), stretch)


def upright_pages(file: OriginalFile) -> Iterator[Image.Image]:
    """Decode the pages, one at a time."""
    return (upright_page(file, frame) for frame in page_frames(file))


def is_plain(file: OriginalFile, max_side: int) -> bool:
    """Whether any program shows the image as `upright_pages` gives it, and no side is too long."""
    with _opened(file) as image:
        check_pixels(*image.size)
        if image.mode not in _PLAIN_MODES and not _has_unused_alpha(image):
            return False
        if "transparency" in image.info or getattr(image, "is_animated", False):
            return False
        image.load()  # A damaged image should fail here, and not at the provider.
        return _orientation(image) == _UPRIGHT and _stretch(image) == 1 and max(image.size) <= max_side


def check_pixels(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise LimitError(
            f"an image of {width:,} by {height:,} is over {MAX_PIXELS:,} pixels; make it smaller"
        )


@contextmanager
def _opened(file: OriginalFile) -> Iterator[ImageFile]:
    try:
        with _DECODERS[file.media_type](io.BytesIO(file.content)) as image:
            yield image
    except (InputError, MemoryError):
        raise
    except Image.DecompressionBombError:
        raise LimitError(f"the image has over {MAX_PIXELS:,} pixels; make it smaller") from None
    except Exception:  # Pillow's decoders raise errors of many types for a damaged file.
        raise InputError("the image is damaged, cut short or encoded in a way that cannot be read") from None


def _page_frames(image: ImageFile) -> list[int]:
    """Leave out the frames that are thumbnails, or the rest of an animation."""
    if not isinstance(image, TiffImageFile):
        check_pixels(*image.size)
        return [0]
    frames = []
    for frame in range(2 * MAX_PAGES + 1):  # Each page may have a thumbnail.
        try:
            image.seek(frame)
        except EOFError:
            break
        check_pixels(*image.size)
        if not image.tag_v2.get(ExifTags.Base.NewSubfileType, 0) & _THUMBNAIL_FLAG:
            frames.append(frame)
    if len(frames) > MAX_PAGES:
        raise LimitError(f"the TIFF has over {MAX_PAGES:,} pages; split it")
    return frames or [0]


def _orientation(image: Image.Image) -> int:
    return image.getexif().get(ExifTags.Base.Orientation) or _UPRIGHT


def _has_unused_alpha(image: Image.Image) -> bool:
    return image.mode in ("RGBA", "LA") and image.getchannel("A").getextrema()[0] == _WHITE


def _stretch(image: Image.Image) -> float:
    """Return how many times taller than wide a pixel is, once upright. A fax's pixels are twice as tall."""
    across, down = map(float, image.info.get("dpi", (0, 0)))
    if not (across > 0 and down > 0 and _MIN_STRETCH < max(across / down, down / across) < _MAX_STRETCH):
        return 1
    return down / across if _orientation(image) in _SIDEWAYS else across / down


def _with_square_pixels(page: Image.Image, stretch: float) -> Image.Image:
    if stretch > 1:
        return page.resize((page.width, round(page.height * stretch)))
    if stretch < 1:
        return page.resize((round(page.width / stretch), page.height))
    return page


def _opaque(page: Image.Image) -> Image.Image:
    """Return the page in 8-bit grey or RGB, on white where it is transparent."""
    if page.mode.startswith(("I", "F")):
        # Pillow's own conversion would make every level above 255 white.
        levels = np.asarray(page, dtype=np.float32).clip(0)
        return Image.fromarray((levels * (_WHITE / (levels.max() or 1))).astype(np.uint8))
    if page.has_transparency_data:
        white = Image.new("RGBA", page.size, "white")
        return Image.alpha_composite(white, page.convert("RGBA")).convert("RGB")
    opaque = page.convert("L" if page.mode in ("1", "L") else "RGB")
    opaque.info.clear()  # A CMYK colour profile would not fit the new pixels.
    return opaque
