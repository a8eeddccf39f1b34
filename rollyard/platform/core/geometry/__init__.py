"""Poses and cameras, in SI units with quaternions as w, x, y, z."""
