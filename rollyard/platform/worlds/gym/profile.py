"""What making an environment once shows of it: its embodiment, its limit and its versions."""

from contextlib import closing
from dataclasses import dataclass
from typing import Any, Self

from rollyard.platform.core.case import COLLECT_SEEDS
from rollyard.platform.core.embodiment import Embodiment
from rollyard.platform.core.errors import RollyardError, unknown_name
from rollyard.platform.worlds.gym.process import EnvProcess
from rollyard.platform.worlds.gym.spaces import (
    RENDER,
    Actions,
    Observations,
    boxes_of,
    plain_channels,
)
from rollyard.platform.worlds.gym.spec import GymSpec
from rollyard.platform.worlds.mujoco.render_backend import Backend

_USUAL_RATE = 10.0  # Hz, for an environment that does not say


@dataclass(frozen=True)
class GymProfile:
    """What making the environment once has shown."""

    spec: GymSpec
    embodiment: Embodiment
    observations: Observations
    actions: Actions
    step_limit: int | None
    versions: dict[str, str]
    puts_off_images: bool  # its observation has them only when they are asked for

    @classmethod
    def of(cls, spec: GymSpec, renderer: Backend) -> Self:
        config, task = spec.config, next(iter(spec.tasks))
        with closing(EnvProcess(spec.launch(renderer, False))) as process:
            found = process.call("describe", task)
            boxes, rendered = boxes_of(found["observation_space"], "observation"), {}
            if config.cameras is None:
                wanted = all(box.colour_axis is None for box in boxes.values())
            else:
                wanted = any(
                    x not in boxes and x.startswith(RENDER) for x in config.cameras.values()
                )
            if wanted and found["can_render"]:
                order = {"slot": 0, "task": task, "seed": COLLECT_SEEDS, "draw": True}
                try:
                    rendered = process.call("preview", order)["pictures"]
                except RollyardError as error:
                    hint = "If only its drawing fails, `cameras: {}` in its config leaves that out."
                    raise RollyardError(f"{error} {hint}") from None

        observations = Observations.of(boxes, rendered, config, spec.preset.image_size)
        actions = Actions.of(boxes_of(found["action_space"], "action"), config)
        _require_starts(observations, actions)
        embodiment = Embodiment(
            name=spec.preset.robot,
            state=plain_channels(observations.state),
            action=plain_channels(actions.channels),
            cameras=observations.cameras,
            rate=config.rate or _rate(found),
        )
        facts = (found[key] for key in ("step_limit", "versions", "puts_off_images"))
        return cls(spec, embodiment, observations, actions, *facts)

    @property
    def draws_on_request(self) -> bool:
        return self.observations.renders or self.puts_off_images

    @property
    def rule(self) -> str:
        keys = " or ".join(f"info[{key!r}]" for key in self.spec.success_keys)
        within = f", within {self.step_limit} steps" if self.step_limit else ""
        return f"{keys} is true at any step{within}."

    def frame_every(self, frame_rate: float) -> int:
        """A recording keeps all images that are drawn anyway."""
        usual = int(self.embodiment.rate // frame_rate) if self.draws_on_request else 1
        return self.spec.config.frame_every or max(usual, 1)


def _rate(found: dict[str, Any]) -> float:
    return round(1 / found["step_time"], 6) if found["step_time"] else found["rate"] or _USUAL_RATE


def _require_starts(observations: Observations, actions: Actions) -> None:
    sizes = {each.name: each.size for each in observations.state}
    for channel in actions.channels:
        if channel.starts_at and sizes.get(channel.starts_at) != channel.size:
            fitting = [name for name, size in sizes.items() if size == channel.size]
            what = f"state channel of {channel.size} numbers"
            raise RollyardError(unknown_name(what, channel.starts_at, fitting))
