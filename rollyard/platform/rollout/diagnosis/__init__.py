"""When a failed episode went wrong, and how, from its stored tracks alone."""
