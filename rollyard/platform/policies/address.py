"""A server's address, which may hold a password or a token, and the form of it that is shown."""

import re
from dataclasses import dataclass, field
from typing import Annotated
from urllib.parse import unquote, urlsplit

from pydantic import PlainSerializer

from rollyard.platform.core.errors import RollyardError

_BLANK = "***"
_HARMLESS = "model|policy|checkpoint|task|version|api-version"
_PARTS = re.compile(r"(\w+://)(?:([^#]*)@)?([^/?#]*)([^?#]*)(?:\?([^#]*))?")
_HANDICAPS = re.compile(r"(\+(bias|noise|delay)=[^+/#&]*)*$")
_LIKE_A_TOKEN = re.compile(r"(?<=/)(?=[^/]*\d)[^/]{20,}")
_SHORTEST_SECRET = 4  # a shorter one would match ordinary words


@dataclass(frozen=True)
class Address:
    whole: str = field(repr=False)

    def __str__(self) -> str:
        """With its user, password, query values and any path that looks like a token blanked."""
        if not (found := _PARTS.fullmatch(self.whole)):
            return _BLANK
        scheme, user, host, path, query = found.groups()
        shown = scheme + (f"{_BLANK}@" if user else "") + host + _LIKE_A_TOKEN.sub(_BLANK, path)
        return f"{shown}?{'&'.join(map(_blanked, query.split('&')))}" if query else shown

    def require_usable(self) -> None:
        if _BLANK in self.whole:
            raise RollyardError(
                f"The secret of {self} is never stored. Give the whole address after --policy."
            )
        try:
            parts = urlsplit(self.whole)
            is_sound = parts.hostname and parts.port != 0 and "@" not in parts.path + parts.query
        except ValueError:
            is_sound = False
        if not is_sound:
            raise RollyardError(
                "A policy's address must be ws://HOST:PORT. In a password or a token, write # as "
                "%23, / as %2F, ? as %3F and @ as %40."
            )

    def scrub(self, text: str) -> str:
        """For what a server or a library says, which may repeat a part of the address."""
        whole, shown = ({*re.split(r"[:@/?&=]", each)} for each in (self.whole, str(self)))
        for secret in sorted(whole - shown, key=len, reverse=True):
            if len(secret) >= _SHORTEST_SECRET:
                text = text.replace(secret, _BLANK).replace(unquote(secret), _BLANK)
        return text


def split_served(name: str) -> tuple[Address, str] | None:
    """A served policy's address, and the mapping and handicaps after it."""
    if not name.lower().startswith(("ws://", "wss://")):
        return None
    address = name.partition("#")[0]
    if address == name:
        # In a token, a plus sign begins no handicap.
        has_secret = str(Address(name)) != name
        address = (_HANDICAPS if has_secret else re.compile(r"(\+\w+=[^+/]*)*$")).sub("", name)
    return Address(address), name.removeprefix(address)


def public_name(name: str) -> str:
    served = split_served(name)
    return f"{served[0]}{served[1]}" if served else name


def _blanked(pair: str) -> str:
    key, _, value = pair.partition("=")
    if re.fullmatch(_HARMLESS, key):
        return pair
    return f"{key}={_BLANK}" if value.strip("=") else _BLANK


# As it is typed. Wherever a config is written out, it has no secret.
PolicyName = Annotated[str, PlainSerializer(public_name)]
