"""Folders of immutable Zarr parts."""
