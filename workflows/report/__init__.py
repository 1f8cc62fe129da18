"""One page that a decision can be made from."""
