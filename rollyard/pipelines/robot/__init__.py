"""The commands of a real rig, and `evaluate` on one."""
