"""The pictures that each policy gets, which never depend on its rivals."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Self

from rollyard.actors.environments.environment import Environment
from rollyard.actors.environments.learned import Learned
from rollyard.actors.policy_server import server_metadata
from rollyard.actors.policy_spec import PolicySpec
from rollyard.actors.rollout_worker import OwnCameras
from rollyard.platform.core.policy import Request
from rollyard.platform.core.progress import warn
from rollyard.platform.core.scene import VIEWS
from rollyard.platform.core.transforms import resized
from rollyard.platform.rollout.case_list import CaseList, CaseSource, SeededCases
from rollyard.platform.worlds.gym.presets.preset import USUAL_SIZE

_VIEWS = 2  # for a policy that asks for nothing


@dataclass(frozen=True)
class Pictures:
    views: int  # the first so many of a scene's
    size: int

    @classmethod
    def of(
        cls,
        spec: PolicySpec,
        views: int | None = None,
        size: int | None = None,
        usual: int = USUAL_SIZE,
    ) -> Self:
        """The command's `views` and `size` overrule a Sys1's, but not a policy's own file."""
        if card := spec.card:
            return cls(views or _count(card.data.views), size or card.view_size)
        if mapping := spec.mapping:
            needed, asked = tuple(mapping.images.values()), mapping.drawn_at or mapping.image_size
            size = asked + asked % 2 if asked else size  # a video's sides are even
        elif checkpoint := spec.lerobot:
            needed, size = checkpoint.views, checkpoint.image_size or size
        elif spec.options:
            needed, size = (), spec.options.image_size or size
        else:
            metadata = server_metadata(spec) if spec.address else {}
            needed, size = metadata.get("views", ()), size or metadata.get("image_size")
        return cls(max(views or 0, _count(needed)), size or usual)

    def shown_in(self, request: Request) -> Request:
        """From a scene's pictures that are at least as many and as large."""
        now, robot, names = request.observation, request.embodiment, VIEWS[: self.views]
        assert robot
        shape, sides = (self.size, self.size), {"height": self.size, "width": self.size}
        views = {name: resized(each, shape) for name, each in now.views.items() if name in names}
        cameras = tuple(x.model_copy(update=sides) for x in robot.cameras if x.name in names)
        first, reference = (
            None if x is None else resized(x, shape) for x in (now.reference, request.reference)
        )
        return replace(
            request,
            observation=replace(now, views=views, reference=first),
            reference=reference,
            cameras=tuple(each for each in request.cameras if each.name in names),
            embodiment=robot.model_copy(update={"cameras": cameras}),
        )


def own_cameras(
    wanted: Mapping[str, Pictures],
    cases: CaseSource,
    world: Environment,
    world_at: Callable[[int], Environment],
    drawn: int,
) -> dict[str, OwnCameras]:
    """For policies that want other pictures than the run's. `world` is `world_at(drawn)`."""
    own = {}
    for name, pictures in wanted.items():
        if isinstance(world, Learned):
            if pictures.size > max(known := world.card.data.image_size, USUAL_SIZE):
                warn(f"{name} takes {pictures.size} px, and this world model draws {known}.")
        elif isinstance(cases, CaseList):
            cameras = {"views": pictures.views, "image_size": pictures.size}
            conditions = tuple(each.model_copy(update=cameras) for each in cases.conditions)
            if conditions != cases.conditions:
                own[name] = OwnCameras(replace(cases, conditions=conditions), world, pictures.size)
        elif isinstance(cases, SeededCases) and pictures.size != drawn:
            other = world_at(pictures.size)
            seeded = other.seeded_cases(cases.stream, cases.seed, cases.split)
            if seeded and (robot := seeded.embodiment) != cases.embodiment:
                own[name] = OwnCameras(replace(cases, embodiment=robot), other, pictures.size)
    return own


def _count(views: tuple[str, ...]) -> int:
    return max([_VIEWS, *(VIEWS.index(each) + 1 for each in views if each in VIEWS)])
