"""What a policy's name on the command line stands for. Parsing it runs none of the policy."""

import os
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

from rollyard.models.card import Card, checkpoint_folder, read_card
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.plugins import UserClass, names_a_class
from rollyard.platform.core.seeding import stable_id
from rollyard.platform.policies.address import Address, public_name, split_served
from rollyard.platform.policies.config import ClassConfig, LeRobotConfig
from rollyard.platform.policies.handicap import Handicap
from rollyard.platform.policies.lerobot import LeRobotCheckpoint
from rollyard.platform.policies.llm.config import LlmConfig
from rollyard.platform.policies.openpi.mapping_config import (
    KEY_VARIABLE,
    MappingConfig,
    mapping_file,
)
from rollyard.platform.policies.user_class import PolicyClass
from rollyard.platform.storage.location import Location, locate
from rollyard.platform.storage.store import Store
from rollyard.platform.storage.user_files import load_config

# These may change between two commands that fill one run.
_OPERATIONAL = {
    *("key_variable", "retries", "connections", "concurrency"),
    *("total_calls", "total_tokens", "python", "check_statistics"),
}


@dataclass(frozen=True)
class PolicySpec:
    name: str  # without any secret
    kind: Literal["teacher", "sys1", "class", "openpi", "llm"]
    handicap: Handicap
    source: str = ""  # `module:Class`, or an address as it is shown
    folder: Location = Path()  # the checkpoint, or where a user's module is looked for first
    mapping: MappingConfig | None = None
    llm: LlmConfig | None = None
    key: str | None = field(default=None, repr=False)  # read here, so that workers need no copy
    address: Address | None = None
    options: ClassConfig | None = None
    lerobot: LeRobotCheckpoint | None = None

    @classmethod
    def parse(cls, name: str) -> Self:
        if served := split_served(name):
            address, (file, handicap) = served[0], Handicap.split(served[1])
            address.require_usable()
            mapping = load_config(MappingConfig, mapping_file(file[1:])) if file[1:] else None
            key = os.environ.get(mapping.key_variable if mapping else KEY_VARIABLE)
            name, shown = public_name(name), str(address)
            return cls(name, "openpi", handicap, shown, mapping=mapping, key=key, address=address)

        base, handicap = Handicap.split(name)
        scheme, _, rest = base.partition(":")
        if base == "teacher":
            return cls(name, "teacher", handicap)
        if scheme == "sys1":
            return cls(name, "sys1", handicap, folder=checkpoint_folder(rest, "sys1"))
        if scheme == "llm":
            llm = load_config(LlmConfig, locate(rest))
            return cls(name, "llm", handicap, llm=llm, key=_required_key(llm.key_variable))

        source, _, file = base.partition("#")
        if scheme == "lerobot":
            config = load_config(LeRobotConfig, locate(file) if file else None)
            found = LeRobotCheckpoint.read(source.removeprefix("lerobot:"), config)
            return cls(name, "class", handicap, scheme, Path.cwd(), lerobot=found)
        if names_a_class(source):
            options = load_config(ClassConfig, locate(file)) if file else None
            return cls(name, "class", handicap, source, Path.cwd(), options=options)
        raise RollyardError(
            f"Unknown policy '{name}'. Give teacher, sys1:reference, sys1:DIR, module:Class, "
            "lerobot:DIR, ws://HOST:PORT or llm:CONFIG, with any of +bias=M, +noise=M and +delay=S "
            "after it."
        )

    @property
    def card(self) -> Card | None:
        return read_card(self.folder, "sys1") if self.kind == "sys1" else None

    @property
    def privileged(self) -> bool:
        """Whether it reads the simulator's truth."""
        card = self.card
        return card.models.sys1.privileged if card else self.kind == "teacher"

    def policy_class(self, device: str) -> PolicyClass:
        folder = Path(str(self.folder))
        if self.lerobot:
            return PolicyClass.of(self.lerobot, folder, device)
        return PolicyClass(self.source, folder, self.options or ClassConfig())

    @cached_property
    def method(self) -> str:
        """Of a class. Finding out imports its module, in another process."""
        if self.kind != "class":
            return "decide"
        return self.lerobot.method if self.lerobot else self.policy_class("cpu").method()

    @property
    def acts(self) -> bool:
        """Whether it is given an environment's own observation."""
        return self.method != "decide" and not self.lerobot

    @property
    def one_at_a_time(self) -> bool:
        """Whether its memory holds only one rollout."""
        return self.method == "act" or bool(self.mapping and self.mapping.reset)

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
        """Those in its own file that bear on its results."""
        config = self.llm or self.mapping or self.options or (self.lerobot and self.lerobot.config)
        settings = config.model_dump(mode="json", exclude=_OPERATIONAL) if config else {}
        if self.options:  # one may be a key, and results are passed around
            settings["arguments"] = stable_id(settings["arguments"])
        return settings

    @cached_property
    def identity(self) -> str:
        """Of all that is known without running it, when this was first asked: a checkpoint's
        weights, a module's own file, and the settings. Its Fingerprint has the rest."""
        content: object = self.settings
        if self.card:
            content = Store(self.folder).digest
        elif self.lerobot:
            content = content, self.lerobot.settings
        elif self.kind == "class":
            assert isinstance(self.folder, Path)
            module = UserClass(self.source, self.folder).digest
            content = (module, content) if self.options else module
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
