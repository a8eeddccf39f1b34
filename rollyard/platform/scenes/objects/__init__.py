"""The objects that a scene can hold."""
