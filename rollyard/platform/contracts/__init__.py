"""The types that cross Policy, World and Episode."""
