"""Where rollouts happen."""
