"""The openpi WebSocket protocol, from both ends."""
