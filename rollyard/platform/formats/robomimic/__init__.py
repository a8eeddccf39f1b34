"""robomimic and LIBERO."""
