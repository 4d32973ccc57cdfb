"""Print a document, spoil it as a poor scanner would, and read it with Tesseract."""

import io
import os
import random
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from contents import Content
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from llmconf._documents import Document

# From Debian's fonts-dejavu-core and fonts-liberation.
FONTS = ("DejaVuSans", "DejaVuSerif", "DejaVuSansMono", "LiberationSans-Regular", "LiberationSerif-Regular")


def scan(content: Content, seed: int) -> Document:
    """Return Tesseract's text and words, with the scan as the document's file."""
    jpeg, printed_size = _spoil(_print(content, seed), random.Random(f"{seed} scan {content.id}"))
    # Tesseract reads the page at its printed size. Boxes are fractions of the page, so they fit the scan too.
    image = Image.open(io.BytesIO(jpeg)).resize(printed_size, Image.Resampling.BICUBIC)
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder, "page.png")
        image.save(page)
        command = ["tesseract", page, page.with_suffix(""), "--psm", "6", "tsv"]
        subprocess.run(command, check=True, capture_output=True, env=os.environ | {"OMP_THREAD_LIMIT": "1"})
        read = Document.from_file(page.with_suffix(".tsv"))
    return Document(read.text, read.words, file=jpeg)


def _print(content: Content, seed: int) -> Image.Image:
    habits = random.Random(f"{seed} print {content.sender}")
    name, columns, centred = habits.choice(FONTS), habits.random() < 0.6, habits.random() < 0.5
    body, title = (ImageFont.truetype(f"{name}.ttf", size) for size in (28, 34))
    image = Image.new("L", (760, 80 + 44 * len(content.lines)), 255)
    pen = ImageDraw.Draw(image)
    pen.text((380 if centred else 40, 25), content.lines[0][0], 0, title, "ma" if centred else "la")
    for row, (left, *middle, right) in enumerate(content.lines[1:], 1):
        top = 40 + 44 * row
        if not (columns or middle):
            pen.text((40, top), f"{left} {right}", fill=0, font=body)
            continue
        pen.text((40, top), left, fill=0, font=body)
        pen.text((480, top), " ".join(middle), fill=0, font=body, anchor="ra")
        pen.text((720, top), right, fill=0, font=body, anchor="ra")
    return image


def _spoil(image: Image.Image, draw: random.Random) -> tuple[bytes, tuple[int, int]]:
    """Return a small, poor JPEG of the page, and the size that the page had before it was shrunk."""
    damage = draw.random()
    image = image.rotate(draw.uniform(-1, 1), Image.Resampling.BICUBIC, expand=True, fillcolor=255)
    image = image.filter(ImageFilter.GaussianBlur(0.4 + 1.1 * damage))
    size = image.size
    image = image.resize([round(side * (0.8 - 0.35 * damage)) for side in size])
    noise = np.random.default_rng(draw.getrandbits(32)).normal(0, 4 + 10 * damage, image.size[::-1])
    faded = 235 - (255 - np.asarray(image, float)) * (0.9 - 0.2 * damage) + noise
    saved = io.BytesIO()
    Image.fromarray(faded.clip(0, 255).astype("uint8")).save(saved, "JPEG", quality=round(70 - 40 * damage))
    return saved.getvalue(), size
