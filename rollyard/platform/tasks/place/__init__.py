"""The task `place`."""
