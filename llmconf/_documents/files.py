"""Tell a file's format from its content, and read it."""

from pathlib import Path

from llmconf._documents.content import FileContent, ParsedFile, check_length
from llmconf._documents.document import Document
from llmconf._documents.formats import FORMATS, Format
from llmconf._documents.original import ORIGINAL_SUFFIXES, SIGNATURE_BYTES, OriginalFile, media_type_of
from llmconf.errors import InputError, LimitError
from llmconf.limits import MAX_CHARACTERS

MAX_FILE_BYTES = 1_000_000_000
TEXT_SUFFIXES = (".txt", ".text")
OCR_SUFFIXES = tuple(suffix for ocr_format in FORMATS for suffix in ocr_format.SUFFIXES)

_MAX_BYTES_PER_CHARACTER = 4


def read_file(path: Path) -> Document:
    """Read a file of any known kind. Errors leave it to the caller to name the file."""
    if _is_original(path):
        return read_original(OriginalFile.from_path(path))
    return Document(*parse_file(path))


def read_original(file: OriginalFile) -> Document:
    """Read a PDF's text layer, and by OCR each page or image that has none. Threads may call this at once."""
    # Imported here so that plain text never loads the PDF and image libraries.
    from llmconf._documents.reader import read_pages

    return Document(*read_pages(file), file=file)


def _is_original(path: Path) -> bool:
    if path.name.lower().endswith(ORIGINAL_SUFFIXES):
        return True
    # A pipe can be read only once.
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        return media_type_of(stream.read(SIGNATURE_BYTES)) is not None


def parse_file(path: Path) -> ParsedFile:
    """Read plain text or an OCR engine's output. Errors leave it to the caller to name the file."""
    name = path.name.lower()
    if name.endswith(TEXT_SUFFIXES):
        return _parse_plain_text(_load(path, _MAX_BYTES_PER_CHARACTER * MAX_CHARACTERS))
    content = _load(path, MAX_FILE_BYTES)
    if not content.data:
        raise InputError("the file is empty")
    for ocr_format in FORMATS:
        if parsed := _parse_as(ocr_format, content):
            return parsed
    if name.endswith(OCR_SUFFIXES):
        _ = content.text  # A wrong encoding is the likelier cause, so let that error come first.
        raise InputError("not in a known format: " + ", ".join(ocr_format.NAME for ocr_format in FORMATS))
    return _parse_plain_text(content)


def _load(path: Path, max_bytes: int) -> FileContent:
    if path.stat().st_size > max_bytes:
        raise LimitError(f"the file is over {max_bytes:,} bytes; split it")
    return FileContent(path.read_bytes())


def _parse_as(ocr_format: Format, content: FileContent) -> ParsedFile | None:
    """Return None if the file is not in this format."""
    try:
        return ocr_format.read(content) if ocr_format.matches(content) else None
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        # The error's own message may quote the document.
        cause = f"{error} is missing" if type(error) is KeyError else "a value has the wrong type"
        raise InputError(f"not valid {ocr_format.NAME}: {cause}") from None


def _parse_plain_text(content: FileContent) -> ParsedFile:
    if "\0" in content.text:
        raise InputError("this is not UTF-8 text")
    check_length(len(content.text))
    return ParsedFile(content.text)
