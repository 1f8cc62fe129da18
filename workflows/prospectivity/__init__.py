"""Studies of two classes: samples, validation, maps and targets."""
