"""The task `drawer`."""
