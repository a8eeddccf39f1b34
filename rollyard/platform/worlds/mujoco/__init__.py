"""Rollyard's own simulator."""
