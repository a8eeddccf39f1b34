"""Networks and their trainer. Nothing here imports Ray."""
