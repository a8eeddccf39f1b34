"""ManiSkill trajectories."""
