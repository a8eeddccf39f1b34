"""Intervals for success rates."""
