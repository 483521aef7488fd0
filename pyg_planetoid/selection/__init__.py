"""Judging predictions on held-out labels: folds, metrics, blending and calibration."""
