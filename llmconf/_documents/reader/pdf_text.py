"""Join the characters of a PDF page's text layer into words."""

import re
import unicodedata
from itertools import repeat

import numpy as np

from llmconf._documents.reader.pdf import PageFrame
from llmconf._documents.reader.pdf_characters import Characters
from llmconf._documents.reader.right_to_left import RIGHT_TO_LEFT, spelled
from llmconf._documents.reader.words import PlacedWord

# These are in heights of the type.
_MAX_GAP_IN_WORD = 0.5
_MIN_SPACE = 0.2
_MAX_LETTER_SPACING = 0.35
_MAX_STEP_IN_WORD = 0.2
_MAX_DOUBLE_OFFSET = 0.1
_VERTICAL_ADVANCE = (0.8, 1.15)

_MIN_COSINE_IN_WORD = 0.9
_MIN_SPACED_LETTERS = 4
_CJK_RANGE = (0x3001, 0x9FFF)
_RIGHT_TO_LEFT_RANGE = (0x0590, 0x08FF)
_DOWN = (0, 1)
# Ligatures, the joined forms of Arabic letters, and the radicals that some fonts give for Chinese characters.
_GLYPH_FORMS = re.compile("[\u2f00-\u2fdf\ufb00-\ufdff\ufe70-\ufefc]")
_INVISIBLE = re.compile("[\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff ]")


def words_of(characters: Characters, frame: PageFrame) -> list[PlacedWord]:
    if len(characters.codes) == 0:
        return []
    characters = _with_vertical_writing(_without_doubles(characters))
    lefts, rights = _extents(characters)
    firsts = np.flatnonzero(_starts_word(characters, lefts, rights))
    corners = np.hstack(
        [
            np.minimum.reduceat(characters.rectangles[:, :2], firsts),
            np.maximum.reduceat(characters.rectangles[:, 2:], firsts),
        ]
    )
    middles, directions = characters.middles[firsts], characters.directions[firsts]
    along = (middles * directions).sum(axis=1)
    columns = (
        *middles.T,
        np.degrees(np.arctan2(directions[:, 1], directions[:, 0])),
        np.maximum.reduceat(characters.sizes, firsts),
        np.minimum.reduceat(lefts, firsts) - along,
        np.maximum.reduceat(rights, firsts) - along,
    )
    texts = _texts(characters.codes, firsts.tolist(), (lefts + rights) / 2)
    boxes = map(tuple, frame.boxes(corners).tolist())
    words = map(PlacedWord, texts, repeat(None), boxes, *(column.tolist() for column in columns))
    return [word for word in words if word.text]


def _without_doubles(characters: Characters) -> Characters:
    """Drop a character that is struck again slightly aside. The letters of a ligature have no offset."""
    offsets = np.hypot(*np.diff(characters.middles, axis=0).T) / characters.sizes[1:]
    is_double = (
        (characters.codes[1:] == characters.codes[:-1]) & (offsets > 0) & (offsets < _MAX_DOUBLE_OFFSET)
    )
    return characters.where(np.append(True, ~is_double)) if is_double.any() else characters


def _with_vertical_writing(characters: Characters) -> Characters:
    """Give Chinese and Japanese characters that are written one below another their true direction."""
    is_cjk = (characters.codes >= _CJK_RANGE[0]) & (characters.codes <= _CJK_RANGE[1])
    if not is_cjk.any():
        return characters
    across, down = np.diff(characters.middles, axis=0).T / characters.sizes[1:]
    is_below = (
        (abs(across) < _MAX_STEP_IN_WORD) & (down > _VERTICAL_ADVANCE[0]) & (down < _VERTICAL_ADVANCE[1])
    )
    is_below &= is_cjk[1:] | is_cjk[:-1]
    is_vertical = (np.append(is_below, False) | np.append(False, is_below))[:, None]
    return characters._replace(
        directions=np.where(is_vertical, _DOWN, characters.directions),
        after_space=characters.after_space & ~np.append(False, is_below),
    )


def _extents(characters: Characters) -> tuple[np.ndarray, np.ndarray]:
    """Return where each character starts and ends along its line."""
    one = characters.rectangles[:, :2] * characters.directions
    other = characters.rectangles[:, 2:] * characters.directions
    return np.minimum(one, other).sum(axis=1), np.maximum(one, other).sum(axis=1)


def _starts_word(characters: Characters, lefts: np.ndarray, rights: np.ndarray) -> np.ndarray:
    directions, sizes = characters.directions, np.maximum(characters.sizes[1:], characters.sizes[:-1])
    moves = np.diff(characters.middles, axis=0)
    steps = abs(moves[:, 1] * directions[1:, 0] - moves[:, 0] * directions[1:, 1]) / sizes
    gaps = np.maximum(lefts[1:] - rights[:-1], lefts[:-1] - rights[1:]) / sizes
    turns = (directions[1:] * directions[:-1]).sum(axis=1) < _MIN_COSINE_IN_WORD
    is_apart = turns | (steps > _MAX_STEP_IN_WORD) | (gaps > _MAX_GAP_IN_WORD)
    starts = np.append(True, is_apart | _has_space(characters, gaps))
    _join_spaced_letters(starts, characters.codes, np.append(False, ~is_apart & (gaps < _MAX_LETTER_SPACING)))
    return starts


def _has_space(characters: Characters, gaps: np.ndarray) -> np.ndarray:
    """Where right-to-left letters meet other characters pdfium misplaces spaces, so the gap decides."""
    is_right_to_left = (characters.codes >= _RIGHT_TO_LEFT_RANGE[0]) & (
        characters.codes <= _RIGHT_TO_LEFT_RANGE[1]
    )
    meets = is_right_to_left[1:] != is_right_to_left[:-1]
    return np.where(meets, gaps > _MIN_SPACE, characters.after_space[1:])


def _join_spaced_letters(starts: np.ndarray, codes: np.ndarray, is_close: np.ndarray) -> None:
    """Make one word of a heading such as "I N V O I C E". Digits stay apart, since each may be a value."""
    is_alone = starts & np.append(starts[1:], True)
    runs: list[list[int]] = []
    for at in np.flatnonzero(is_alone).tolist():
        if not chr(codes[at]).isalpha():
            continue
        if runs and runs[-1][-1] == at - 1 and is_close[at]:
            runs[-1].append(at)
        else:
            runs.append([at])
    for run in runs:
        if len(run) >= _MIN_SPACED_LETTERS:
            starts[run[1:]] = False


def _texts(codes: np.ndarray, firsts: list[int], centres: np.ndarray) -> list[str]:
    text = codes.tobytes().decode("utf-32-le", "surrogatepass")
    spans = zip(firsts, [*firsts[1:], len(text)], strict=True)
    if text.isascii():
        return [text[start:end] for start, end in spans]
    return [_spelling(text[start:end], centres[start:end]) for start, end in spans]


def _spelling(text: str, centres: np.ndarray) -> str:
    if text.isascii():
        return text
    if RIGHT_TO_LEFT.search(text):
        text = spelled(_glyphs_from_right(text, centres))
    # pdfium gives a character past U+FFFF as two halves.
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    text = _GLYPH_FORMS.sub(lambda form: unicodedata.normalize("NFKC", form[0]), text)
    return unicodedata.normalize("NFC", _INVISIBLE.sub("", text))


def _glyphs_from_right(text: str, centres: np.ndarray) -> list[str]:
    """Order by position, since pdfium reverses some words and not others. Marks follow their letters."""
    letters = [at for at, character in enumerate(text) if not unicodedata.combining(character)]
    if not letters:
        return [text]
    glyphs = {at: text[at] for at in letters}
    for at, character in enumerate(text):
        if at not in glyphs:
            glyphs[letters[abs(centres[letters] - centres[at]).argmin()]] += character
    return [glyphs[at] for at in sorted(letters, key=lambda at: -centres[at])]
