"""The task `stack`."""
