"""The stack of layers, and scoring it tile by tile."""
