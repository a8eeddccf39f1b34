"""A policy that is a class: a user's own, or the one that runs a LeRobot checkpoint."""

import importlib
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from rollyard.platform.core.episode import Outcome
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.policy import Request
from rollyard.platform.guests.programs.act_calls import method_of
from rollyard.platform.guests.pythons import named_python
from rollyard.platform.policies.acting import Acting, Wiring
from rollyard.platform.policies.config import ClassConfig
from rollyard.platform.policies.fingerprint import Fingerprint
from rollyard.platform.policies.guest import PROGRAMS, Guest, guest_variables
from rollyard.platform.policies.lerobot import LeRobotCheckpoint
from rollyard.platform.policies.reply import Reply, reply_of

_METHODS = {7: "act", 8: "act_batch"}  # by the probe's exit status, since a module may print
_PROBE = """
import importlib, os, sys
sys.path[:1] = sys.argv[2:]
from act_calls import method_of
module, _, name = sys.argv[1].partition(":")
found = method_of(getattr(importlib.import_module(module), name))
os._exit({"act": 7, "act_batch": 8}.get(found, 0))
"""


@dataclass(frozen=True)
class PolicyClass:
    name: str  # `module:Class`
    folder: Path  # where the module is looked for first
    config: ClassConfig = field(default_factory=ClassConfig)
    wiring: Wiring = field(default_factory=Wiring)

    @classmethod
    def of(cls, checkpoint: LeRobotCheckpoint, folder: Path, device: str) -> Self:
        python, name, arguments = checkpoint.program(device)
        config = ClassConfig(python=python, rows=checkpoint.config.rows, arguments=arguments)
        return cls(name, folder, config, checkpoint)

    def method(self) -> str:
        """Its module is imported in another process. If that fails, making it will say why."""
        python = self.python or sys.executable
        done = subprocess.run(
            [python, "-c", _PROBE, self.name, self.folder, PROGRAMS],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env=guest_variables(python),
        )
        return _METHODS.get(done.returncode, "decide")

    @property
    def python(self) -> str | None:
        return named_python(self.config.python, self.name) if self.config.python else None

    def instance(self) -> "Instance":
        """What the class raises is passed on."""
        if python := self.python:
            policy: Any = Guest(python, self.name, self.folder, self.config.arguments)
        else:
            module, _, attribute = self.name.partition(":")
            sys.path.insert(0, str(self.folder))
            policy = getattr(importlib.import_module(module), attribute)(**self.config.arguments)

        made = Instance(policy, self.config.rows, self.wiring)
        if not made.method:
            raise self.refusal("it has neither method")
        if made.method == "decide" and (python or self.config.rows):
            raise RollyardError(
                f"`python` and `rows` are for a class with `act`, and {self.name} has `decide`. "
                "Leave them out, or put it behind `rollyard serve` in that Python."
            )
        return made

    def refusal(self, problem: str) -> RollyardError:
        if isinstance(self.wiring, LeRobotCheckpoint):
            return RollyardError(
                f"Cannot load {self.wiring.source}: {problem}. Check that lerobot itself loads it "
                f"in {self.config.python}, or name another Python in ROLLYARD_LEROBOT_PYTHON."
            )
        given = ", ".join(self.config.arguments) or "no arguments, or get them from #CONFIG.yaml,"
        return RollyardError(
            f"Cannot make policy {self.name}: {problem}. The module must be installed or in "
            f"{self.folder}, and the class must take {given} and have decide(requests) or "
            "act(observation)."
        )


class Instance:
    """In this process, or for a class with a Python of its own, in a child of it.

    What the class raises is passed on.
    """

    fingerprint = Fingerprint(unknown="it ran in the command's own process, unwatched")

    def __init__(self, policy: Any, rows: int | None = None, wiring: Wiring | None = None) -> None:
        self._policy = policy
        self.method = policy.method if isinstance(policy, Guest) else method_of(policy)
        self._acting = None if self.method == "decide" else Acting(policy, rows, wiring)

    def respond(self, requests: Sequence[Request]) -> list[Reply]:
        return [replace(each, fingerprint=self.fingerprint) for each in self.replies(requests)]

    def replies(self, requests: Sequence[Request]) -> list[Reply]:
        if self._acting:
            return self._acting.respond(requests)
        began, count = time.perf_counter(), len(requests)
        returned = self._policy.decide(requests)
        seconds = time.perf_counter() - began
        if isinstance(returned, Sequence) and len(returned) == count:
            return [reply_of(each, seconds, count) for each in returned]
        detail = (
            f"decide must return a list with one Decision for each request, not {returned!r:.200}"
        )
        return [Reply(fault=Outcome.MALFORMED, detail=detail, seconds=seconds, batch=count)] * count
