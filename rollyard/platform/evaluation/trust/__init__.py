"""How far a world model can be believed."""
