"""Samples and a document in, features out. Each signal is one file, listed in `features.py`."""
