"""Evidence derived from rasters and vectors."""
