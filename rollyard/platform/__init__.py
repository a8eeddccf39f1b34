"""What every job stands on. Nothing here imports torch or Ray."""
