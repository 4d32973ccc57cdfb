"""The local page on which people answer the review queue."""
