"""Failures in a world that has no stages, and that replays an episode from its seed."""
