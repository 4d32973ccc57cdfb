"""Extractions, outcomes, calibrators and policies, in SQLite or PostgreSQL. Open one with `llmconf.Store`."""

from llmconf.store._records import Answer, Record

__all__ = ["Answer", "Record"]
