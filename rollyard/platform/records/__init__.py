"""Training records made from episodes."""
