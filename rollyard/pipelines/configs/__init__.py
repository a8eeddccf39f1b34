"""One config for each command. Every field is also a flag, and its docstring is the help."""
