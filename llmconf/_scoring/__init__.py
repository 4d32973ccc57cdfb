"""From samples to a scored and routed extraction. Start at `scorer.py`."""
