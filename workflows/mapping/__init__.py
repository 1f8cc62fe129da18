"""From GIS layers to a stack, samples, maps and targets."""
