"""Folds and tuning."""
