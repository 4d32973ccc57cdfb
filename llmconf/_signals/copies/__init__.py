"""Find near copies: documents that are one piece of evidence, though their texts differ."""
