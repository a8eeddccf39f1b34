"""One trial, described in full. Worlds read it; policies are given only the instruction."""

from typing import Literal

from pydantic import Field

from rollyard.platform.core.config import Config
from rollyard.platform.core.imported import ImportedRobot

type Split = Literal["train", "dev", "test"]
type Engine = Literal["mujoco", "robosuite"]
type Naming = Literal["colour", "shape", "colour_shape", "size", "relation", "reference"]
type Side = Literal["left", "right", "near", "far"]
type TroubleKind = Literal["empty_grasp", "position_error", "object_moves", "view_drops"]
type Variant = Literal["base", "other_target", "reworded", "other_target_reworded"]
type Rgb = tuple[float, float, float]

VIEWS = ("wrist", "front", "side")

# Troubles that no action explains, and that a world model therefore cannot stage.
FROM_OUTSIDE: tuple[TroubleKind, ...] = ("empty_grasp", "object_moves", "view_drops")

# Unit vectors on the table, as the robot sees it from its base.
SIDES: dict[Side, tuple[float, float]] = {
    "left": (0, 1),
    "right": (0, -1),
    "near": (-1, 0),
    "far": (1, 0),
}


class SceneObject(Config):
    asset: str
    """A procedural family, an engine's object, or an object from a user's folder."""
    colour: str | None = None
    """The colour's name; an object that keeps its own look has none."""
    rgb: Rgb | None = None
    scale: float = 1.0
    mass: float
    friction: float
    position: tuple[float, float]
    """Of the centre of mass on the table (m)."""
    yaw: float

    @property
    def noun(self) -> str:
        return self.asset.replace("_", " ")

    @property
    def description(self) -> str:
        return f"{self.colour} {self.noun}" if self.colour else self.noun


class Gripper(Config):
    """A parallel gripper, in metres. The TCP lies between the fingers, near their tips."""

    stroke: float = 0.1
    finger_length: float = 0.075
    finger_width: float = 0.022
    hand_radius: float = 0.066
    """Of the circle that the open hand needs around a grasp."""


class Camera(Config):
    """A pinhole with a square image. Its frame has x right and y up, and it looks along -z."""

    name: str
    mount: Literal["base", "tcp"]
    """The frame that the camera is fixed to."""
    T_mount_camera: tuple[float, ...]
    fovy: float
    """Field of view (rad). An imported camera has 0, and an empty pose."""


class Rig(Config):
    name: str
    cameras: tuple[Camera, ...]
    image_size: int
    gripper: Gripper = Gripper()


class Look(Config):
    table: Rgb
    table_pattern: int
    background: Rgb
    shine: float
    light_direction: tuple[float, float, float]
    light_strength: float


class Scene(Config):
    """That of an imported robot has no engine, objects or look."""

    engine: Engine | None
    objects: tuple[SceneObject, ...]
    layout: str
    rig: Rig
    look: Look | None
    start_joints: tuple[float, ...]
    robot: ImportedRobot | None = Field(None, exclude_if=lambda robot: robot is None)

    @property
    def body(self) -> str:
        """The key of an imported robot's body. Rollyard's own arms have an empty one."""
        return self.robot.body.key if self.robot else ""

    @property
    def simulator(self) -> Engine:
        assert self.engine, "an imported scene cannot be simulated"
        return self.engine


class KeepOut(Config):
    """An upright cylinder of unlimited height, which the TCP must not enter."""

    anchor: int
    """The object that it surrounds."""
    centre: tuple[float, float]
    radius: float


class Goal(Config):
    time: float = 0.0
    """When it is given (s). It replaces any earlier goal."""
    instruction: str
    naming: Naming | None
    wording: str
    """The sentence pattern that the instruction was made from."""
    target: int
    """Index into the scene's objects."""
    approach: Side | None = None
    keep_out: KeepOut | None = None


class Trouble(Config):
    """Something staged to go wrong, whichever policy is running."""

    kind: TroubleKind
    time: float = 0.0
    """When it strikes (s). An empty grasp waits for the first closing instead."""
    duration: float = 0.0
    offset: tuple[float, float, float] = (0, 0, 0)
    turn: float = 0.0
    """Of a position error, about the vertical (rad)."""
    views: tuple[str, ...] = ()

    def covers(self, time: float) -> bool:
        return self.time <= time + 1e-6 < self.time + self.duration


class Case(Config):
    id: str
    scene_id: str
    """Shared by the variants of one scene."""
    variant: Variant = "base"
    task: str
    split: Split
    scene: Scene
    goals: tuple[Goal, ...]
    troubles: tuple[Trouble, ...] = ()
    delay: float
    """From an observation to the start of the plan made from it (s)."""
    time_limit: float
    """Seconds within which the policy must say `complete`."""
    lift_height: float
    hold_time: float

    @property
    def target(self) -> int:
        """The object that must be up at the end."""
        return self.goals[-1].target

    @property
    def target_object(self) -> SceneObject | None:
        return self.scene.objects[self.target] if self.scene.objects else None

    @property
    def target_words(self) -> str:
        """What a judge is asked about: the object, or else an imported task's instruction."""
        return self.target_object.description if self.target_object else self.goals[-1].instruction

    def version_at(self, time: float) -> int:
        """The index of the goal in force."""
        return sum(goal.time <= time + 1e-6 for goal in self.goals[1:])

    def goal_at(self, time: float) -> Goal:
        return self.goals[self.version_at(time)]

    def notes_at(self, time: float) -> tuple[str, ...]:
        """The instructions that have been replaced, oldest first."""
        return tuple(goal.instruction for goal in self.goals[: self.version_at(time)])


def outside_trouble(case: Case) -> bool:
    return any(trouble.kind in FROM_OUTSIDE for trouble in case.troubles)
