"""The drivers of a rig's arm and cameras."""
