"""Environments and policies that need a Python of their own."""
