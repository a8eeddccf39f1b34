"""Sys1's examples and losses."""
