"""From what a reader finds to episodes."""
