"""Content-addressed Zarr products in an object store."""
