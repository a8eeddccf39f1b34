"""`--env gym:ID`, and the benchmarks by name."""

from dataclasses import dataclass
from fnmatch import fnmatchcase

from rollyard.actors.environments.environment import Environment, Opening
from rollyard.platform.core.case import Split
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.seeding import stable_id
from rollyard.platform.core.world import World
from rollyard.platform.rollout.case_list import SeededCases, Stream
from rollyard.platform.worlds.gym.profile import GymProfile
from rollyard.platform.worlds.gym.world import MOST_STEPS, GymWorld

_MOST_PROCESSES = 4  # of one worker, where each rollout has its own
# Hz, of rendered pictures. Training needs more of them than a report's video does.
_FRAME_RATES = {"collect": 20, "evaluate": 10}


@dataclass(frozen=True)
class Gym(Environment):
    profile: GymProfile

    lanes = 1  # a second would load every task, mesh and texture again
    has_native = True

    @property
    def replays_as(self) -> str:
        return self.profile.spec.text

    @property
    def digests(self) -> dict[str, str]:
        return {"env": self.profile.spec.digest, "env packages": stable_id(self.packages)}

    @property
    def native_is_privileged(self) -> bool:
        sensed, keys = self.profile.spec.config.sensed, self.profile.observations.privileged_keys
        return any(not any(fnmatchcase(key, each) for each in sensed) for key in keys)

    @property
    def native_needs_drawing(self) -> bool:
        return self.profile.puts_off_images

    @property
    def packages(self) -> dict[str, str]:
        return {f"env.{name}": version for name, version in self.profile.versions.items()}

    def slots(self, wanted: int) -> int:
        return wanted if self.profile.spec.config.share_process else min(wanted, _MOST_PROCESSES)

    @property
    def has_teacher(self) -> bool:
        return bool(self.profile.spec.config.teacher)

    def require_teacher(self) -> None:
        if not self.has_teacher:
            raise RollyardError(
                f"{self.profile.spec.name} has no teacher. Give --policy a module:Class with "
                "`act`, or name the environment's expert method as `teacher` in its config."
            )

    def seeded_cases(self, stream: Stream, seed: int, split: Split) -> SeededCases:
        profile, spec = self.profile, self.profile.spec
        return SeededCases(
            instructions={name: task.instruction for name, task in spec.tasks.items()},
            embodiment=profile.embodiment,
            time_limit=(profile.step_limit or MOST_STEPS) / profile.embodiment.rate,
            rule=profile.rule,
            stream=stream,
            seed=seed,
            split=split,
            salt=spec.digest,
            frame_every=profile.frame_every(_FRAME_RATES[stream]),
            seed_stride=spec.preset.seed_stride,
            at_any_step=True,
        )

    def open(self, opening: Opening) -> World:
        return GymWorld(self.profile, opening.backend, opening.here)
