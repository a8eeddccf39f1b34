"""A real arm and its cameras as a World: drivers, safety, the lease and the records."""
