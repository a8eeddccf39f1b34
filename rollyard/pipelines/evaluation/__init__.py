"""The commands that run and score policies."""
