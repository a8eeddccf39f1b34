"""Faults in a source's files, as against mistakes in the settings. `--skip-bad` passes these."""

from collections.abc import Iterator
from contextlib import contextmanager

from rollyard.platform.core.errors import RollyardError

RESTORE = "Restore it from a copy."


class BadData(RollyardError):
    """Its message names the file."""


class MissingFile(BadData):
    pass


class BadValues(BadData):
    """From a check that does not know its file. The message is to follow the file's name."""


@contextmanager
def reading(file: str) -> Iterator[None]:
    """Around a library's parser, which reports damage by exceptions of many types."""
    try:
        yield
    except (RollyardError, MemoryError):
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:300] or type(error).__name__
        raise BadData(f"{file} is cut short or damaged ({cause}). {RESTORE}") from None
