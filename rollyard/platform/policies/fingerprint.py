"""What a running policy turns out to be, which its name alone does not say."""

from typing import Self

from pydantic import Field

from rollyard.platform.core.config import Config


class Fingerprint(Config):
    version: str = ""
    """As its server gives it."""
    model: str = ""
    """The LLM that answered. A router may choose another for each call."""
    files: dict[str, str] = {}
    """The digest of each file that it has read, by its path."""
    at_start: tuple[str, ...] = ()
    """The digests of those that it read before its first request."""
    unknown: str = ""
    """Why it could change with no sign here, if it could."""
    doubt: str = Field("", exclude=True)
    """What has happened in this command that may have changed it."""

    @property
    def digests(self) -> list[str]:
        """The same wherever its files lie."""
        return sorted({self.version, self.model, *self.files.values()} - {""})

    def change_since(self, then: Self) -> str:
        """Proof that it is another policy, if there is any."""
        if self.version != then.version:
            return f"its version was {then.version or 'none'}, and is {self.version or 'none'}"
        changed = (name for name, each in self.files.items() if then.files.get(name, each) != each)
        return next((f"{name} has changed" for name in changed), "")

    def doubt_since(self, then: Self) -> str:
        """Why it may be another policy than earlier in this command. It may load lazily."""
        if self.model and then.model and self.model != then.model:
            return f"{then.model} answered at first, and then {self.model}"
        differing = {*self.at_start} ^ {*then.at_start}
        return self.doubt or self._among(differing, then)

    def doubt_on_return(self, then: Self) -> str:
        """Why it may be another policy than an earlier command had."""
        differing = {*self.files.values()} ^ {*then.files.values()}
        return self.doubt_since(then) or self._among(differing, then)

    def after(self, then: Self) -> Self:
        """All that is known from both."""
        both = {"files": then.files | self.files, "unknown": then.unknown or self.unknown}
        return self.model_copy(update=both | {"model": self.model or then.model, "doubt": ""})

    def _among(self, digests: set[str], then: Self) -> str:
        for files, verb in ((self.files, "now loads"), (then.files, "loaded")):
            if name := next((name for name, each in files.items() if each in digests), None):
                return f"it {verb} {name}, and at another time did not"
        return ""
