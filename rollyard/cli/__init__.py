"""Parses a command, calls one pipeline and prints its result."""
