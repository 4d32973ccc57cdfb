"""Read a file of right answers, and record them as gold outcomes.

Read the file first, so that a fault in it is found before any request is paid for:

    gold = read_truth("labels.xlsx", schema, conventions)
    gold.record(database, extraction)  # for each result
    gold.lookup(document_id)  # for each document that failed, so that it does not count as unmatched
    gold.report()  # at the end, to say what was not used
"""

from llmconf._labels.gold.labels import GoldLabels, read_truth

__all__ = ["GoldLabels", "read_truth"]
