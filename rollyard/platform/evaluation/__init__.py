"""From the episodes of a run to its figures."""
