"""AUC and error against dead-zone radius."""
