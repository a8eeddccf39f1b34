"""What runs on the machine that is wired to a rig."""
