"""Rasters, the Zarr stack and maps on disk."""
