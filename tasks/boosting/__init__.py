"""Spatial regression: boosters, their baselines and their diagnostics."""
