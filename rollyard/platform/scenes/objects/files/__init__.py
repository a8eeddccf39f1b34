"""Users' object files: which of them are objects, and a reader for each format."""
