"""The largest input that llmconf takes. Past one of these it raises `LimitError`."""

MAX_CHARACTERS = 5_000_000
"""In one document: about 1,500 dense pages."""

MAX_DEPTH = 32
"""Levels of objects and lists in a schema. A deeper reply is an invalid sample."""

MAX_ROWS = 10_000
"""In all the lists of one reply."""

MAX_SAMPLES = 32
"""For one extraction."""

MAX_SCHEMA_FIELDS = 10_000
"""In one schema, with references expanded."""

MAX_PAGES = 2_000
"""In one PDF or TIFF."""

MAX_PIXELS = 80_000_000
"""In one image, or one page of a TIFF. An A3 sheet at 600 dots an inch has 70 million."""

MAX_ORIGINAL_BYTES = 250_000_000
"""In one PDF or image."""
