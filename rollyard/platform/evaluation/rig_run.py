"""What a run on a rig holds before it has results: its protocol, attempts and verdicts."""

from functools import cached_property
from typing import Literal

import pyarrow as pa
from pydantic import ValidationError

from rollyard.platform.core.config import Config
from rollyard.platform.core.episode import CUT_SHORT, Episode
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.evaluation.results import PolicyInfo
from rollyard.platform.evaluation.rig_report import ATTEMPTS, PROTOCOL
from rollyard.platform.rollout.suite import Suite
from rollyard.platform.storage.episodes import EpisodeStore, pack_episodes
from rollyard.platform.storage.location import Location
from rollyard.platform.storage.manifest import FILE
from rollyard.platform.storage.output import Output
from rollyard.platform.storage.part import write_part
from rollyard.platform.storage.store import Store
from rollyard.platform.worlds.real.control.logbook import Commissioning
from rollyard.platform.worlds.real.stops import Stop
from rollyard.platform.worlds.real.take import Devices

_VERDICTS = "verdicts/"


class Protocol(Config):
    """With the run's manifest, all that is frozen."""

    format_version: Literal[1] = 1
    frozen_at: float
    scored_by: Literal["judge", "physics"]
    devices: Devices
    commissioning: Commissioning | None
    policies: tuple[PolicyInfo, ...]
    suite: Suite
    trials: tuple[tuple[int, int], ...]
    """In the order of running: the index of each one's case, and of its policy."""


class Attempt(Config):
    """One go at a trial. Times are seconds since 1970 on the rig's clock."""

    format_version: Literal[1] = 1
    trial: int
    operator: str
    counted: bool
    """False if something other than the policy ended it. The trial is then run again."""
    stop: Stop | None = None
    observed_at: tuple[float, ...] = ()
    """Of each frame."""
    plan_start: tuple[float, ...] = ()
    arrived_at: tuple[float, ...] = ()
    """For each round, when its plan was to start and when it reached the rig."""


class Ruling(Config):
    """A judge's verdict. A later one on the same trial replaces it."""

    format_version: Literal[1] = 1
    trial: int
    outcome: str
    judge: str
    at: float


class RigRun:
    """As it stood when this was made."""

    def __init__(self, root: Location) -> None:
        self.store = Store(root, "run")
        if PROTOCOL not in self.store.manifest.files:
            raise RollyardError(f"{root} is no run on a rig. Give the --out of `robot freeze`.")
        self.protocol = _parsed(Protocol, self.store.read(PROTOCOL))

        self.attempts: list[Attempt] = []
        self.episode_of: dict[int, int] = {}  # for each finished trial, its index in `episodes`
        filmed = 0
        for part in Store(root / ATTEMPTS).parts() if (root / ATTEMPTS / FILE).is_file() else ():
            table = part.table("attempt")
            assert table is not None
            self.attempts.append(attempt := _parsed(Attempt, table["json"][0].as_py()))
            if attempt.counted:
                self.episode_of[attempt.trial] = filmed
            filmed += len(part.commit.entries)

        names = sorted(name for name in self.store.manifest.files if name.startswith(_VERDICTS))
        rulings = (_parsed(Ruling, self.store.read(name)) for name in names)
        self.rulings = {each.trial: each for each in rulings}

    @cached_property
    def episodes(self) -> EpisodeStore:
        return EpisodeStore(self.store.root / ATTEMPTS)

    @cached_property
    def recorded(self) -> dict[int, str]:
        """Of each finished trial, before any judging."""
        outcomes = [each.outcome for each in self.episodes.summaries()] if self.episode_of else []
        return {trial: outcomes[index] for trial, index in self.episode_of.items()}

    @property
    def to_run(self) -> list[int]:
        return [each for each in range(len(self.protocol.trials)) if each not in self.episode_of]

    @property
    def for_the_judge(self) -> list[int]:
        """Every other finished trial has failed by a rule."""
        judged = self.protocol.scored_by == "judge"
        return [trial for trial, each in self.recorded.items() if judged and each not in CUT_SHORT]

    @property
    def to_judge(self) -> list[int]:
        return [each for each in self.for_the_judge if each not in self.rulings]


def add_attempt(attempts: Output, attempt: Attempt, episode: Episode | None) -> None:
    """One commit holds both, so a crash keeps both or neither."""
    contents, number = pack_episodes([episode] if episode else []), len(attempts.commits)
    contents.tables = {
        **contents.tables,
        "attempt": pa.table({"json": [attempt.model_dump_json()]}),
    }
    attempts.commit(write_part(attempts.root, range(number, number + 1), contents))
    attempts.finish()


def add_ruling(run: Output, ruling: Ruling) -> None:
    number = sum(name.startswith(_VERDICTS) for name in run.manifest.files)
    run.add_files({f"{_VERDICTS}{number:06d}.json": ruling.model_dump_json().encode()})


def _parsed[C: Config](kind: type[C], text: str | bytes) -> C:
    """Its sum has been checked, so one that does not fit is of a later format."""
    try:
        return kind.model_validate_json(text)
    except ValidationError:
        raise RollyardError("This run was written by a later Rollyard. Upgrade Rollyard.") from None
