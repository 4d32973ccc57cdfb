"""The PDF or image that a document's text was read from."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property


@dataclass(frozen=True)
class OriginalFile:
    content: bytes = field(repr=False)
    media_type: str
    """Such as "application/pdf" or "image/png"."""

    @cached_property
    def digest(self) -> str:
        """The SHA-256 of the content, under which the store keeps it once."""
        return hashlib.sha256(self.content).hexdigest()
