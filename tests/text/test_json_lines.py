import gzip
import io

import pytest

from llmconf._text.json_lines import BadLine, JsonLine, count_json_lines, read_json_lines


def stream(data):
    return io.BufferedReader(io.BytesIO(data))


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_lines_keep_their_numbers_however_they_are_saved(pack, line_end):
    data = pack(line_end.join(['\ufeff{"a": "x\u2028y"}', " ", "{}", ""]).encode())
    assert list(read_json_lines(stream(data))) == [JsonLine(1, {"a": "x\u2028y"}), JsonLine(3, {})]
    assert count_json_lines(stream(data)) == 2


def test_a_damaged_gzip_stream_gives_its_lines_and_then_the_damage():
    data = gzip.compress(b"{}\n")[:-4]
    good, bad = read_json_lines(stream(data))
    assert (good, type(bad), bad.number) == (JsonLine(1, {}), BadLine, 2)
    assert count_json_lines(stream(data)) is None
