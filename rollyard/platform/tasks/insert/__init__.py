"""The task `insert`."""
