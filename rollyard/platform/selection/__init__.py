"""Choosing episodes from one store or several."""
