"""Tell when the user's validators, rules or signals were edited, so that a run scores its documents again."""

import inspect
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from llmconf._pipeline import digest
from llmconf._scoring.options import Options


def version_of_files(files: Iterable[Path]) -> str:
    return digest([file.read_bytes() for file in files])


def version_of_code(schema: Any, options: Options) -> str:
    """Return a digest of the files that define the schema's class, the rules and the signals.

    Code without a file, as in a notebook, may have changed at any time. It gets a new version on every call.
    """
    groups: list[Iterable[Any]] = [
        [schema] if isinstance(schema, type) else [],
        [rule.check for rule in options.rules],
        options.signals.values(),
    ]
    try:
        # A file counts once in each group, as it does when the command line names a module for each.
        files = [file for group in groups for file in dict.fromkeys(map(inspect.getfile, group))]
        return version_of_files(map(Path, files))
    except (TypeError, OSError):
        return uuid.uuid4().hex
