"""Tell a file's name, passed by mistake as a document's text, from a short text that mentions a file."""

import os
import re

_MAX_PATH_LENGTH = 4096
_SUFFIX = re.compile(
    r"\.(pdf|png|jpe?g|webp|tiff?|gif|bmp|heic|txt|text|md|jsonl?|xml|html?|hocr|tsv|csv|docx?|xlsx?|eml)\Z",
    re.I,
)
_PLAIN_NAME = re.compile(r"[\w.()+~\u00c0-\u052f-]+", re.ASCII)
"""Scripts that are written without spaces are left out, since there one "word" can be a sentence."""
_PATH_WITHOUT_SPACES = re.compile(r"[\w.~-]*[/\\]\S+")
_ABSOLUTE = re.compile(r"(~|\.{1,2}|[A-Za-z]:)?[/\\]\S")
_URL = re.compile(r"[a-z][a-z0-9]+://\S+")


def is_file_name(text: str) -> bool:
    """Return whether the whole text is a path or the URL of a file, whether or not that file exists."""
    if len(text) > _MAX_PATH_LENGTH:
        return False
    text = text.strip()
    if "\n" in text or not _SUFFIX.search(text):
        return False
    if _ABSOLUTE.match(text) or any(
        form.fullmatch(text) for form in (_PLAIN_NAME, _PATH_WITHOUT_SPACES, _URL)
    ):
        return True
    # Unlike `Path`'s methods, these do not raise for a name that is too long.
    return os.path.isfile(text) or os.path.isdir(os.path.dirname(text))  # noqa: PTH112, PTH113, PTH120
