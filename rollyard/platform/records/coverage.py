"""The tasks, objects and cameras that some episodes show."""

from collections.abc import Collection, Iterable
from typing import Self

from rollyard.platform.core.case import Case, SceneCase
from rollyard.platform.core.config import Config
from rollyard.platform.core.task import task_of
from rollyard.platform.scenes.rigs import displacement

_USUAL_JITTER = 0.02  # m
_MOST_NAMED = 6
_MOVED = "a camera over 2 cm from its rig's stand"


class Coverage(Config):
    tasks: tuple[str, ...] = ()
    objects: tuple[str, ...] = ()
    colours: tuple[str, ...] = ()
    cameras: tuple[str, ...] = ()

    @classmethod
    def of(cls, case: Case) -> Self:
        """Of a case as a model takes it, after any resampling."""
        robot, tasks = case.embodiment, [task_name(case)]
        if not isinstance(case, SceneCase):
            # Another recording of one task has a name of its own, but the same instruction.
            if case.seed is None and (words := case.goals[-1].instruction):
                tasks.append(f'"{words}"')
            return cls(
                tasks=tuple(tasks), cameras=(f"{' and '.join(robot.views)} of {robot.name}",)
            )

        objects = case.scene.objects
        moved = bool(displacement(case.scene.rig) > _USUAL_JITTER + 1e-6)
        return cls(
            tasks=tuple(tasks),
            # A user's mug is not the built-in family of that name.
            objects=tuple(x.asset if x.colour else f"{x.asset} (mesh)" for x in objects),
            colours=tuple(each.colour for each in objects if each.colour),
            cameras=(setup_of(case), *[_MOVED] * moved),
        )

    @classmethod
    def union(cls, parts: Iterable["Coverage"]) -> Self:
        found: dict[str, set[str]] = {aspect: set() for aspect in cls.model_fields}
        for part in parts:
            for aspect, names in part:
                found[aspect].update(names)
        return cls(**{aspect: tuple(sorted(names)) for aspect, names in found.items()})

    def lacks(self, case: Case) -> "Coverage | None":
        """What the case has and this has not, if anything."""
        own = Coverage.of(case)
        new = {key: tuple(x for x in names if x not in getattr(self, key)) for key, names in own}
        new["tasks"] = (
            own.tasks[:1] if new["tasks"] == own.tasks else ()
        )  # any of its names will do
        return Coverage(**new) if any(new.values()) else None

    def __str__(self) -> str:
        return " and ".join(f"{aspect} ({some_of(names)})" for aspect, names in self if names)


def some_of(names: Collection[str]) -> str:
    more = len(names) - _MOST_NAMED
    return "; ".join(sorted(names)[:_MOST_NAMED]) + (f"; and {more} more" if more > 0 else "")


def task_name(case: Case) -> str:
    return task_of(case).judged_as(case)


def setup_of(case: Case) -> str:
    """The robot and cameras, and any look but the plain one."""
    robot, name = case.embodiment, case.embodiment.key or case.source
    look = "" if case.look == "plain" else f", {case.look} look"
    return f"{name} rig {case.rig_name}, {len(robot.cameras)} views of {robot.side} px{look}"
