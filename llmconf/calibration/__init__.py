"""Measure and recalibrate confidence scores.

The public modules take plain arrays, so they work for the scores of any system:

- `metrics` has the Brier score, ECE, AUROC and the risk-coverage curve.
- `reliability` has the reliability curve and the noise floor of the ECE.
- `bounds` has the upper confidence limit on an error rate.
- `maps` fits a map from a score to a probability, and `selection` chooses among the maps.
"""
