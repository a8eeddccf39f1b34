"""The world model: future video and robot state from commands."""
