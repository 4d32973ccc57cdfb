"""Numbers that `run` and the command line share. The command reads them without loading anything else."""

DEFAULT_CONCURRENCY = 64
MAX_CONCURRENCY = 1024
"""Each request in flight takes about three threads."""
