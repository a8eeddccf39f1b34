"""The task `sweep`."""
