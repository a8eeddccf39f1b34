"""Failures made by replaying successful episodes with a change, and letting physics decide."""
