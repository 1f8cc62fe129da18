"""Dead zones, pairs and folds."""
