"""Samples and a document in, features out.

Each signal is one file, with a named tuple `Features` whose fields are its columns in the feature table.
Calibrators store weights under those names, so a field keeps its name and its place. A field that is not
given is NaN, which means that it could not be measured.
"""
