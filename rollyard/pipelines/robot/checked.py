"""The result that `robot check`, `freeze`, `judge` and `clear` share."""

from typing import Self

from pydantic import BaseModel

from rollyard.pipelines.doctor import Check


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
