"""A local page for any store or run."""
