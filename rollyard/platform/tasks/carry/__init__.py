"""The task `carry`."""
