"""The commands that make, convert and check data."""
