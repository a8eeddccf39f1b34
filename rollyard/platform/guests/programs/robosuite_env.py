"""A robosuite task as an environment that follows from its seed alone, and draws when asked."""

from __future__ import annotations

from typing import Any

import gymnasium
import mujoco
import numpy as np
import robosuite
from robosuite.utils.binding_utils import MjSim

_MOST_GEOMS = 10_000  # as in robosuite's own scene


def _note_scene(sim: MjSim, camera_name: str, **_: Any) -> np.ndarray:
    """In place of drawing. robosuite samples a camera in the middle of a step, so a picture of
    the state after it would differ from the benchmark's."""
    context, scenes = sim._render_context_offscreen, vars(sim).setdefault("scenes", {})
    model, data = sim.model._model, sim.data._data
    if camera_name not in scenes:
        scenes[camera_name] = mujoco.MjvScene(model, _MOST_GEOMS)
    context.cam.fixedcamid = sim.model.camera_name2id(camera_name)
    everything = mujoco.mjtCatBit.mjCAT_ALL
    mujoco.mjv_updateScene(
        model, data, context.vopt, context.pert, context.cam, everything, scenes[camera_name]
    )
    return np.zeros((1, 1, 3), np.uint8)


MjSim.render = _note_scene


class Robosuite(gymnasium.Env):
    """Its observation has robosuite's own keys, and its images are upside down, as there."""

    metadata = {"render_modes": [], "render_fps": 20}
    kept: tuple[str, ...] = ("robot", "object-state")  # how the keys of its numbers begin
    # robosuite frees its textures in whichever GL context is current, so a process has one.
    _open: Robosuite | None = None
    _env: Any = None

    def __init__(self, task: str, cameras: list[str], image_size: int, **settings: Any) -> None:
        self._task, self._cameras, self._size, self._settings = task, cameras, image_size, settings
        self._reopen()

        box = gymnasium.spaces.Box
        numbers = self._numbers(self._env._get_observations(force_update=True))
        spaces = {key: box(-np.inf, np.inf, x.shape, x.dtype) for key, x in numbers.items()}
        image = box(0, 255, (image_size, image_size, 3), np.uint8)
        self.observation_space = gymnasium.spaces.Dict(
            {**spaces, **{f"{name}_image": image for name in cameras}}
        )
        self.action_space = box(*np.array(self._env.action_spec, np.float32))

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[Any, dict]:
        super().reset(seed=seed)
        self._reopen()
        np.random.seed(seed)  # noqa: NPY002 (robosuite draws from the global generator)
        return self._numbers(self._begin(seed)), {"success": False}

    def step(self, action: np.ndarray) -> tuple[Any, Any, bool, bool, dict]:
        observation, reward, _, _ = self._env.step(action)
        info = {"success": self._env._check_success()}
        return self._numbers(observation), reward, False, False, info

    def with_images(self, observation: dict[str, Any]) -> dict[str, Any]:
        sim, size, images = self._env.sim, self._size, {}
        context = sim._render_context_offscreen
        if size > min(context.con.offWidth, context.con.offHeight):
            context.update_offscreen_size(size, size)
        for name in self._cameras:
            mujoco.mjr_render(mujoco.MjrRect(0, 0, size, size), sim.scenes[name], context.con)
            images[f"{name}_image"] = context.read_pixels(size, size)
        return {**observation, **images}

    def close(self) -> None:
        if self._env:
            self._env.close()
            self._env = Robosuite._open = None

    def _reopen(self) -> None:
        if not self._env:
            if Robosuite._open:
                Robosuite._open.close()
            self._env = self._make(
                camera_names=self._cameras,
                camera_heights=self._size,
                camera_widths=self._size,
                **self._settings,
            )
            Robosuite._open = self

    def _make(self, **settings: Any) -> Any:
        """With the default `renderer`, a reset leaves the last GL context to be freed later."""
        config = robosuite.load_composite_controller_config(robot="Panda")
        config["body_parts"]["right"].update(settings.pop("controller"))
        return robosuite.make(
            self._task, controller_configs=config, ignore_done=True, renderer="mujoco", **settings
        )

    def _begin(self, seed: int | None) -> dict[str, Any]:
        return self._env.reset()

    def _numbers(self, observation: dict[str, Any]) -> dict[str, np.ndarray]:
        return {
            key: np.asarray(value)
            for key, value in observation.items()
            if key.startswith(self.kept) and not key.endswith("_image")
        }


gymnasium.register("Robosuite", Robosuite)  # type: ignore[arg-type]
