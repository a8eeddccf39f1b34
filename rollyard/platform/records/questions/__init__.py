"""G questions: the built-in ones, and a user's."""
