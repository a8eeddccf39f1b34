"""The package version, which every stored folder records."""

__version__ = "0.1.0"
