"""What a check has found."""

from collections.abc import Callable, Iterable

from pydantic import BaseModel

from rollyard.platform.core.errors import RollyardError


class Finding(BaseModel):
    name: str
    ok: bool
    detail: str = ""
    """Of a breach: what is wrong, and the remedy."""


class Findings(BaseModel):
    ok: bool = True
    interface: str
    checks: list[Finding] = []
    warnings: list[str] = []
    """What is allowed, but may not be meant."""

    def look(self, name: str, breaches: Callable[[], Iterable[str]]) -> bool:
        """Whether the rule of this name holds. An error that a command would give is a breach."""
        try:
            found = [*dict.fromkeys(breaches())]
        except RollyardError as error:
            found = [str(error)]
        self.checks += [
            Finding(name=name, ok=False, detail=each[0].upper() + each[1:]) for each in found
        ] or [Finding(name=name, ok=True)]
        self.ok &= not found
        return not found

    def attempt(self, name: str, action: Callable[[], object]) -> bool:
        """For a rule that only an error breaches."""

        def breaches() -> Iterable[str]:
            action()
            return ()

        return self.look(name, breaches)
