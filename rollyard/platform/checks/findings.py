"""What a check has found."""

from collections.abc import Callable, Iterable

from pydantic import BaseModel

from rollyard.platform.core.errors import RollyardError


class Check(BaseModel):
    name: str
    ok: bool
    detail: str = ""
    """What was measured, or what is wrong and the remedy."""
    node: str | None = None


class Findings(BaseModel):
    ok: bool = True
    interface: str
    checks: list[Check] = []
    warnings: list[str] = []
    """What is allowed, but may not be meant."""

    def look(self, name: str, breaches: Callable[[], Iterable[str]]) -> bool:
        """Whether the rule of this name holds. An error that a command would give is a breach."""
        try:
            found = [*dict.fromkeys(breaches())]
        except RollyardError as error:
            found = [str(error)]
        self.checks += [
            Check(name=name, ok=False, detail=each[0].upper() + each[1:]) for each in found
        ] or [Check(name=name, ok=True)]
        self.ok &= not found
        return not found

    def attempt(self, name: str, action: Callable[[], object]) -> bool:
        """For a rule that only an error breaches."""

        def breaches() -> Iterable[str]:
            action()
            return ()

        return self.look(name, breaches)
