"""One Meta-World task as an environment that follows from its seed alone, with cameras."""

from __future__ import annotations

import pickle
import warnings
from functools import lru_cache
from typing import Any

import gymnasium
import metaworld
import mujoco
import numpy as np
from metaworld.policies import ENV_POLICY_MAP

_GOALS = 50  # for each task, in the published protocol

# The experts ask for more than the range, and count on the environment to clip it.
warnings.filterwarnings("ignore", "Constant.s. may be too high")


class MetaWorld(gymnasium.Env):
    """A seed n below `fresh_from` is goal `n % 50` of `metaworld.MT10(seed=n // 50)`, or of the
    `benchmark` named. Any other seed draws a first state of its own, by the task's own rule.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 80}

    def __init__(
        self,
        task: str,
        benchmark: str,
        fresh_from: int,
        views: dict[str, list],
        image_size: int,
        render_mode: str | None = None,
        cameras: list[str] | None = None,
    ) -> None:
        """`cameras` are Meta-World's own, to be drawn as it draws them, in place of `views`."""
        self._task, self._benchmark, self._fresh_from = task, benchmark, fresh_from
        self._views, self._image_size, self.render_mode = views, image_size, render_mode
        self._env = metaworld.ALL_V3_ENVIRONMENTS[task]()
        self._expert = ENV_POLICY_MAP[task]()
        self._set_goal(None)
        self.observation_space = self._env.sawyer_observation_space
        self.action_space = self._env.action_space

        model = self._env.model
        self._cameras, known = cameras or [], [model.camera(i).name for i in range(model.ncam)]
        if unknown := [each for each in self._cameras if each not in known]:
            raise ValueError(
                f"Meta-World has no camera {unknown[0]}. Choose from {', '.join(known)}"
            )
        self._as_built = model.body_pos.copy(), model.site_pos.copy()
        self._shown = mujoco.MjData(model)

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[Any, dict]:
        super().reset(seed=seed)
        if seed is not None and seed < self._fresh_from:
            goals = _published_goals(self._benchmark, seed // _GOALS)
            self._env.set_task(goals[self._task][seed % _GOALS])
        else:
            self._set_goal(self._draw_goal())

        # A reset moves parts of the model, and some tasks start from where the last one left them.
        self._env.model.body_pos, self._env.model.site_pos = self._as_built
        return self._env.reset()

    def step(self, action: np.ndarray) -> tuple[Any, Any, bool, bool, dict]:
        return self._env.step(action)

    def expert_action(self, observation: np.ndarray) -> np.ndarray:
        """Within the action space, so that a student learns what the arm really got."""
        wanted = self._expert.get_action(observation.copy())  # some experts write into it
        return np.clip(wanted, -1, 1)

    def render(self) -> Any:
        """Pictures by camera, which `finish_rendering` fills."""
        from mujoco_cameras import Viewpoint, canvas_of

        if self._cameras:
            canvas = canvas_of(self._image_size)
            return canvas.draw_as_built(self._task, self._env.model, self._env.data, self._cameras)

        # After a reset, Meta-World's own positions still show the last goal. Working them out
        # again in its data would change what it observes, so a copy is drawn.
        model, data, shown = self._env.model, self._env.data, self._shown
        shown.qpos, shown.mocap_pos, shown.mocap_quat = data.qpos, data.mocap_pos, data.mocap_quat
        mujoco.mj_kinematics(model, shown)
        mujoco.mj_comPos(model, shown)
        mujoco.mj_camlight(model, shown)

        views = {name: Viewpoint(*view) for name, view in self._views.items()}
        return canvas_of(self._image_size).draw(self._task, model, shown, views)

    def finish_rendering(self) -> None:
        from mujoco_cameras import canvas_of

        canvas_of(self._image_size).finish()

    def _draw_goal(self) -> np.ndarray:
        env = self._env
        env.np_random, env.seeded_rand_vec, env._freeze_rand_vec = self.np_random, True, False
        env.reset_model()
        return env._last_rand_vec

    def _set_goal(self, goal: np.ndarray | None) -> None:
        task = {"rand_vec": goal, "env_cls": type(self._env), "partially_observable": False}
        self._env.set_task(metaworld.Task(self._task, pickle.dumps(task)))


@lru_cache(maxsize=4)
def _published_goals(benchmark: str, seed: int) -> dict[str, list[metaworld.Task]]:
    is_suite = benchmark in ("MT10", "MT50")
    made = getattr(metaworld, benchmark)(seed) if is_suite else metaworld.MT1(benchmark, seed)
    goals: dict[str, list[metaworld.Task]] = {name: [] for name in made.train_classes}
    for goal in made.train_tasks:
        goals[goal.env_name].append(goal)
    return goals


gymnasium.register("MetaWorld", MetaWorld)  # type: ignore[arg-type]
