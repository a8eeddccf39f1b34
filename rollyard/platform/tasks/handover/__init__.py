"""The task `handover`."""
