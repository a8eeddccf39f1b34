"""The policy model: images, words and state in, choices and a path out."""
