"""Files of another's making, read with care."""
