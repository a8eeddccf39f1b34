"""The realistic look: surfaces, lights and clutter, which are drawn and never simulated."""
