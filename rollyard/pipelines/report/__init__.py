"""One self-contained HTML page about any stored folders."""
