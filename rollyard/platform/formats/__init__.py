"""Outside data formats, read into episodes and written from them."""
