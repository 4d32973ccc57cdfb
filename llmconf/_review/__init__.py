"""The review queue, and the two ways to answer it: a local page, and files that people fill in."""
