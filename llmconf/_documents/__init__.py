"""Text with words and confidences, and the readers that make it from OCR files."""

from llmconf._documents.document import Document, Region, Word

__all__ = ["Document", "Region", "Word"]
