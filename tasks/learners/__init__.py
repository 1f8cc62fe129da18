"""Classifier types, and the routes that score their folds."""
