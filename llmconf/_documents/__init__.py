"""A document's text, words and readings, and the readers that make them from files."""

from llmconf._documents.document import Document
from llmconf._documents.spans import Page, Region, Word

__all__ = ["Document", "Page", "Region", "Word"]
