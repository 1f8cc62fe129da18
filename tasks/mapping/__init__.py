"""Samples drawn from a grid, map scores and targets."""
