"""The errors that a user can act on."""

from collections.abc import Iterable
from difflib import get_close_matches


class RollyardError(Exception):
    """Bad input or a bad setting. The message names the cause and the remedy."""


class DamageError(RollyardError):
    """Stored data differs from what was written."""


def unknown_name(what: str, name: str, valid: Iterable[str]) -> str:
    """A message for a name that is not among the valid ones, with the nearest of them."""
    names = sorted(valid)
    nearest = get_close_matches(name, names, n=1)
    hint = f" Did you mean '{nearest[0]}'?" if nearest else ""
    return f"Unknown {what} '{name}'.{hint} Valid: {', '.join(names)}."
