"""Fitting calibrators on the outcomes in a store, setting their thresholds, and managing their versions."""
