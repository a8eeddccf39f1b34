"""Pick a named object from a table."""
