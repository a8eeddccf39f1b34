"""What tasks are made of: stages with their physical tests, and the skills that pass them."""
