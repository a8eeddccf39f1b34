"""What a policy's name on the command line stands for. Parsing it runs none of the policy."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

from rollyard.models.card import Card, checkpoint_folder, read_card
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.plugins import UserClass, names_a_class
from rollyard.platform.core.seeding import stable_id
from rollyard.platform.policies.acting import class_acts
from rollyard.platform.policies.handicap import Handicap
from rollyard.platform.policies.llm.config import LlmConfig
from rollyard.platform.policies.openpi.mapping_config import KEY_VARIABLE, MappingConfig
from rollyard.platform.storage.location import Location, locate
from rollyard.platform.storage.store import Store
from rollyard.platform.storage.user_files import load_config

# These may change between two commands that fill one run.
_OPERATIONAL = {
    *("key_variable", "retries", "connections", "concurrency"),
    *("total_calls", "total_tokens"),
}


@dataclass(frozen=True)
class PolicySpec:
    name: str
    kind: Literal["teacher", "sys1", "class", "openpi", "llm"]
    handicap: Handicap
    source: str = ""  # `module:Class`, or a URL
    folder: Location = Path()  # the checkpoint, or where a user's module is looked for first
    mapping: MappingConfig | None = None
    llm: LlmConfig | None = None
    key: str | None = field(default=None, repr=False)  # read here, so that workers need no copy

    @classmethod
    def parse(cls, name: str) -> Self:
        base, handicap = Handicap.split(name)
        scheme, _, rest = base.partition(":")
        if base == "teacher":
            return cls(name, "teacher", handicap)
        if scheme == "sys1":
            return cls(name, "sys1", handicap, folder=checkpoint_folder(rest, "sys1"))
        if scheme == "llm":
            llm = load_config(LlmConfig, locate(rest))
            return cls(name, "llm", handicap, llm=llm, key=_required_key(llm.key_variable))
        if scheme in ("ws", "wss"):
            url, _, file = base.partition("#")
            mapping = load_config(MappingConfig, locate(file)) if file else None
            key = os.environ.get(mapping.key_variable if mapping else KEY_VARIABLE)
            return cls(name, "openpi", handicap, url, mapping=mapping, key=key)
        if names_a_class(base):
            return cls(name, "class", handicap, base, Path.cwd())
        raise RollyardError(
            f"Unknown policy '{name}'. Give teacher, sys1:reference, sys1:DIR, module:Class, "
            "ws://HOST:PORT or llm:CONFIG, with any of +bias=M, +noise=M and +delay=S after it."
        )

    @property
    def card(self) -> Card | None:
        return read_card(self.folder, "sys1") if self.kind == "sys1" else None

    @property
    def privileged(self) -> bool:
        """Whether it reads the simulator's truth."""
        card = self.card
        return card.models.sys1.privileged if card else self.kind == "teacher"

    @property
    def acts(self) -> bool:
        """Whether it is a class with `act`. Finding out imports its module, in another process."""
        return self.kind == "class" and class_acts(self.source, Path(str(self.folder)))

    @property
    def needs_calibration(self) -> bool:
        card = self.card
        return (
            card.models.sys1.geometry != "G0"
            if card
            else bool(self.llm and self.llm.mode == "tools")
        )

    @property
    def settings(self) -> dict[str, Any]:
        """Those of an external model or server that bear on its results."""
        config = self.llm or self.mapping
        return config.model_dump(mode="json", exclude=_OPERATIONAL) if config else {}

    @property
    def identity(self) -> str:
        """Changes with the weights, the module's own file or the settings; not with a path."""
        content: object = self.settings
        if self.card:
            content = Store(self.folder).digest
        elif self.kind == "class":
            assert isinstance(self.folder, Path)
            content = UserClass(self.source, self.folder).digest
        return stable_id(self.kind, self.source, content, self.handicap.model_dump())

    @property
    def recipe(self) -> str | None:
        """The same for checkpoints that differ only in their training seed."""
        if not self.card:
            return None
        manifest = Store(self.folder).manifest
        return stable_id(manifest.identity | {"seed": 0}, manifest.inputs, dict(self.handicap))


def _required_key(variable: str | None) -> str | None:
    if variable and not os.environ.get(variable):
        raise RollyardError(f"{variable} is not set. Put the endpoint's key in it.")
    return os.environ[variable].strip() if variable else None
