"""ALOHA and ACT recordings."""
