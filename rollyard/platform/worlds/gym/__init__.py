"""Any Gymnasium environment as a world, in a process and a Python of its own."""
