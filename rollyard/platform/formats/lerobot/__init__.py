"""LeRobot v2.1 and v3."""
