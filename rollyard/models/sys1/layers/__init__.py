"""Sys1's network."""
