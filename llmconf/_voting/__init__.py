"""Parse the samples, line up their fields and rows, and count the votes."""
