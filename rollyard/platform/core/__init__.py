"""The five interfaces, and what they are written in."""
