"""The ways in which a grasp is made to fail."""
