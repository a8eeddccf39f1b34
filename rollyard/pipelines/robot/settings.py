"""The settings and the result that the `robot` commands share."""

from typing import Self

from pydantic import BaseModel

from rollyard.platform.checks.findings import Check
from rollyard.platform.core.config import Config
from rollyard.platform.storage.location import Location


class OnARig(Config):
    rig: Location
    """The rig's YAML file."""
    address: str | None = None
    """The Ray cluster that the rig's machine has joined. By default, this is that machine."""


class Checked(BaseModel):
    ok: bool
    env: str
    """real:NAME, or twin:NAME."""
    checks: list[Check]
    next: str | None = None
    """The command that follows."""

    @classmethod
    def of(cls, env: str, checks: list[Check], following: str | None = None) -> Self:
        return cls(ok=all(each.ok for each in checks), env=env, checks=checks, next=following)
