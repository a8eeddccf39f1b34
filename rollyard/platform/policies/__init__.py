"""Policies of every kind as responders, and what serves them."""
