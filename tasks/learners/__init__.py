"""The refit loop, and the kernels that fast paths share."""
