"""A PDF whose pages cannot be unpacked is refused, and one that viewers show whole is read."""

import zlib

import pytest

from llmconf.errors import InputError
from tests.documents.pdfs import lines, pdf, read, stream

ROWS = [f"Item {number * 7919} costs {number * 31}.50" for number in range(50)]
PACKED = zlib.compress(lines(50, 700, ROWS).encode())


def with_page(packed):
    form = stream(packed, "/Subtype /Form /BBox [0 0 600 800] /Filter /FlateDecode")
    return pdf("/Extra Do", extra=form)


def never_finished():
    packer = zlib.compressobj()
    return packer.compress(zlib.decompress(PACKED)) + packer.flush(zlib.Z_SYNC_FLUSH)


@pytest.mark.parametrize("place", range(0, len(PACKED) - 24, 37))
def test_a_page_that_cannot_be_unpacked_is_an_error_and_not_a_blank(place):
    with pytest.raises(InputError, match="damaged"):
        read(with_page(PACKED[:place] + b"\xff" * 20 + PACKED[place + 20 :]))


@pytest.mark.parametrize(
    "packed", [PACKED, PACKED[:-4] + b"\0\0\0\0", never_finished()], ids=["whole", "checksum", "unfinished"]
)
def test_a_page_that_viewers_show_whole_is_read(packed):
    assert read(with_page(packed)).text.splitlines() == ROWS


def test_a_damaged_attachment_does_not_stop_the_page():
    attachment = stream(with_page(b"\xff" * 40), "/Type /EmbeddedFile")
    assert read(pdf(lines(50, 700, ROWS), extra=attachment)).text.splitlines() == ROWS
