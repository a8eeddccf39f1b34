"""The commands that train and probe models."""
