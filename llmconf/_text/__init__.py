"""Normalise text, read its numbers and dates, and index it for searching."""
