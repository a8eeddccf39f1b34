"""Tabletop scenes: objects, layouts and cameras, and their MuJoCo models."""
