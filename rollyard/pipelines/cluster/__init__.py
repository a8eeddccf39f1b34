"""The commands that check and use a cluster."""
