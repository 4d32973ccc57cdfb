"""Writing a file whose name the user gave."""

from pathlib import Path

from llmconf.errors import InputError

_OPENING = 10


def write_output(path: Path, text: str) -> None:
    """Replace only a file that opens as `text` does. A slip of the name must not cost a store or labels."""
    content = text.encode("utf-8")
    if path.is_file():
        with path.open("rb") as file:
            if not content.startswith(file.read(_OPENING)):
                raise InputError(f"{path} exists and holds something else; name another file")
    path.write_bytes(content)
