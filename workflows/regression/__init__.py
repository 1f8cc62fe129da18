"""Regression studies: splits, tuning, scores and predictions."""
