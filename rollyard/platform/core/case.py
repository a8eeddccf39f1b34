"""One trial, described in full. Worlds read it; policies are given only the instruction."""

from typing import Any, Literal, Self

from pydantic import Field, JsonValue

from rollyard.platform.core.config import Config
from rollyard.platform.core.dressing import LookName
from rollyard.platform.core.embodiment import Camera, Embodiment
from rollyard.platform.core.scene import FROM_OUTSIDE, Disturbance, Scene, SceneObject
from rollyard.platform.core.seeding import stable_id

type Split = Literal["train", "dev", "test"]
type Variant = Literal["base", "other_target", "reworded", "other_target_reworded"]
type Domain = Literal["real", "sim"]

COLLECT_SEEDS = 1 << 30  # `collect` draws its seeds from here on, and `evaluate` stays below


class Goal(Config):
    time: float = 0.0
    """When it is given (s). It replaces any earlier goal."""
    instruction: str
    referents: tuple[int, ...] = ()
    """The scene's objects that it is about. Touching any other is a collision."""
    pictured: bool = False
    """Whether a picture of the first of them comes with the words."""
    refusal: str = Field("", exclude_if=lambda reason: not reason)
    """Why the right answer is `escalate`, if it is."""


class Case(Config):
    id: str
    scene_id: str
    """Shared by cases that begin alike, and so tend to succeed or fail together."""
    variant: Variant = "base"
    task: str
    """The condition that its result is reported under."""
    task_kind: str
    """The name of the task itself."""
    split: Split
    embodiment: Embodiment
    goals: tuple[Goal, ...]
    disturbances: tuple[Disturbance, ...] = ()
    seed: int | None = None
    """What a world that draws its own first states is reset with."""
    delay: float = 0.0
    """From an observation to the start of the plan made from it (s)."""
    delay_known: bool = True
    time_limit: float
    hold_time: float = 0.0
    """Seconds that the robot holds still after `complete`, before it is scored."""
    at_any_step: bool = Field(False, exclude_if=lambda at_any_step: not at_any_step)
    """Whether being done at any step is a success, whatever follows."""
    step_rate: float | None = None
    """Steps a second, where a model of the robot steps at another rate than the robot's own."""
    rule: str = ""
    """What counts as success, in a sentence."""
    details: dict[str, JsonValue] = {}
    """Whatever else its task or its world needs to know."""

    @classmethod
    def of(cls, case: "Case") -> Self:
        """The case, for code that is only ever given cases of this class."""
        assert isinstance(case, cls), f"{case.task_kind} has no {cls.__name__}"
        return case

    @property
    def period(self) -> float:
        """Of one step (s)."""
        return 1 / (self.step_rate or self.embodiment.rate)

    @property
    def hold_steps(self) -> int:
        return round(self.hold_time / self.period)

    @property
    def calibration(self) -> tuple[Camera, ...]:
        return ()

    @property
    def source(self) -> str:
        """The simulator, environment or data set that it is from."""
        return self.task

    @property
    def rig_name(self) -> str:
        return self.task

    @property
    def look(self) -> LookName:
        """Only Rollyard's own scenes have another than the plain one."""
        return "plain"

    @property
    def key(self) -> str:
        """The same for this case in any run, whatever pictures that takes of it."""
        return self.id

    @property
    def subject(self) -> SceneObject | None:
        """The first object that the last instruction is about."""
        return None

    @property
    def subject_words(self) -> str:
        """What a judge is asked about."""
        return self.goals[-1].instruction

    @property
    def refusal(self) -> str:
        return self.goals[0].refusal

    @property
    def troubles(self) -> tuple[Disturbance, ...]:
        """The disturbances, under the name of the setting that stages them."""
        return self.disturbances

    @property
    def disturbed_from_outside(self) -> bool:
        return any(each.kind in FROM_OUTSIDE for each in self.disturbances)

    def dropped_at(self, time: float) -> set[str]:
        """The views that are staged to be black."""
        drops = (x for x in self.disturbances if x.kind == "view_drops" and x.covers(time))
        return {name for each in drops for name in each.views}

    def version_at(self, time: float) -> int:
        """The index of the goal in force."""
        return sum(goal.time <= time + 1e-6 for goal in self.goals[1:])

    def goal_at(self, time: float) -> Goal:
        return self.goals[self.version_at(time)]

    def notes_at(self, time: float) -> tuple[str, ...]:
        """The instructions that have been replaced, oldest first."""
        return tuple(goal.instruction for goal in self.goals[: self.version_at(time)])


class SceneCase(Case):
    """One of Rollyard's own scenes. Sys0 drives its arm, and the policy must say `complete`."""

    scene: Scene

    @property
    def calibration(self) -> tuple[Camera, ...]:
        return self.scene.rig.cameras

    @property
    def source(self) -> str:
        return self.scene.engine

    @property
    def rig_name(self) -> str:
        return self.scene.rig.name

    @property
    def look(self) -> LookName:
        return "realistic" if self.scene.dressing else "plain"

    @property
    def key(self) -> str:
        rig: Any = {"image_size": True, "cameras": set(range(2, len(self.scene.rig.cameras)))}
        named: Any = dict.fromkeys(("id", "scene_id", "embodiment", "rule"), True)
        pictures = {"scene": {"dressing": True, "rig": rig}}
        return stable_id(self.model_dump_json(exclude=named | pictures))

    @property
    def subject(self) -> SceneObject | None:
        return next((self.scene.objects[each] for each in self.goals[-1].referents), None)

    @property
    def subject_words(self) -> str:
        """A drawn object keeps its colour long after it has lost the shape that a noun names."""
        return self.scene.spelled_out(super().subject_words)
