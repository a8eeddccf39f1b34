"""The task `tidy`."""
