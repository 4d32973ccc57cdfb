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
    image = _spoil(_print(content, seed), random.Random(f"{seed} scan {content.id}"))
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder, "page.png")
        image.save(page)
        command = ["tesseract", page, page.with_suffix(""), "--psm", "6", "tsv"]
        subprocess.run(command, check=True, capture_output=True, env=os.environ | {"OMP_THREAD_LIMIT": "1"})
        return Document.from_file(page.with_suffix(".tsv"))


def _print(content: Content, seed: int) -> Image.Image:
    habits = random.Random(f"{seed} print {content.sender}")
    name, columns, centred = habits.choice(FONTS), habits.random() < 0.6, habits.random() < 0.5
    body, title = (ImageFont.truetype(f"{name}.ttf", size) for size in (28, 34))
    image = Image.new("L", (760, 80 + 44 * len(content.lines)), 255)
    pen = ImageDraw.Draw(image)
    pen.text((380 if centred else 40, 25), content.lines[0][0], 0, title, "ma" if centred else "la")
    for row, (left, right) in enumerate(content.lines[1:], 1):
        pen.text((40, 40 + 44 * row), left if columns else f"{left} {right}", fill=0, font=body)
        if columns:
            pen.text((720, 40 + 44 * row), right, fill=0, font=body, anchor="ra")
    return image


def _spoil(image: Image.Image, draw: random.Random) -> Image.Image:
    damage = draw.random()
    image = image.rotate(draw.uniform(-1, 1), Image.Resampling.BICUBIC, expand=True, fillcolor=255)
    image = image.filter(ImageFilter.GaussianBlur(0.4 + 1.1 * damage))
    size = image.size
    image = image.resize([round(side * (0.8 - 0.35 * damage)) for side in size])
    noise = np.random.default_rng(draw.getrandbits(32)).normal(0, 4 + 10 * damage, image.size[::-1])
    faded = 235 - (255 - np.asarray(image, float)) * (0.9 - 0.2 * damage) + noise
    saved = io.BytesIO()
    Image.fromarray(faded.clip(0, 255).astype("uint8")).save(saved, "JPEG", quality=round(70 - 40 * damage))
    return Image.open(saved).resize(size, Image.Resampling.BICUBIC)
