"""From episodes to what a writer needs."""
