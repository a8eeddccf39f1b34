"""Video transformers, each with its codec and its reader of text."""
