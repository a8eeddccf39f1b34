"""The errors that a user can act on."""

import re
import sysconfig
import traceback
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path


class RollyardError(Exception):
    """Bad input or a bad setting. The message names the cause and the remedy."""

    def __str__(self) -> str:
        return without_secrets(super().__str__())


class DamageError(RollyardError):
    """Stored data differs from what was written."""


def without_secrets(text: str) -> str:
    """Blanks the user, password and query of every address in `text`.

    An AWS secret key may hold a slash, and `Path` makes one slash of a scheme's two.
    """
    text = re.sub(r"(?<=\w:/)(/?)(?:[^\s/:]{0,999}:\S{0,4999}|[^\s/]{1,4999})@", r"\1***@", text)
    return re.sub(r"(?<=\w:/)([^\s?]{0,999}\?)[^\s=]{0,99}=\S*[^\s.,:;'\")]", r"\1***", text)


def unknown_name(what: str, name: str, valid: Iterable[str]) -> str:
    """A message for a name that is not among the valid ones, with the nearest of them."""
    names = sorted(valid)
    nearest = get_close_matches(name, names, n=1)
    hint = f" Did you mean '{nearest[0]}'?" if nearest else ""
    return f"Unknown {what} '{name}'.{hint} Valid: {', '.join(names)}."


def described(error: Exception) -> str:
    """What a user's code raised, and the last of that code's own lines that it came through."""
    libraries = (str(Path(__file__).parents[2]) + "/", sysconfig.get_path("stdlib"), "<")
    places = [
        f" at {each.filename}:{each.lineno}"
        for each in traceback.extract_tb(error.__traceback__)
        if not each.filename.startswith(libraries) and "site-packages" not in each.filename
    ]
    words = " ".join(str(error).split()).rstrip(".")
    return f"{type(error).__name__}({words:.300})" + "".join(places[-1:])
