"""Skills that take both arms."""
