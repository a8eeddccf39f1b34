"""A LIBERO task, begun as its published evaluations begin it."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from robosuite.utils.transform_utils import quat2axisangle
from robosuite_env import Robosuite

_SETTLING_STEPS, _STILL = 10, [0.0] * 6 + [-1.0]  # objects begin just above the table

# LIBERO keeps its paths in a file, and the usual one may be that of another installation.
_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "rollyard", "libero")
os.environ.setdefault("LIBERO_CONFIG_PATH", str(_CACHE / sys.prefix.strip("/")))


class Libero(Robosuite):
    """A seed n below `fresh_from` begins at the published state `n % 50`. Any other seed draws a
    first state of its own, by the task's own rule.
    """

    kept = ("robot",)  # each task has other objects

    def __init__(self, suite: str, number: int, fresh_from: int, **settings: Any) -> None:
        from libero.libero.benchmark import get_benchmark

        tasks = get_benchmark(suite)()
        self._states, self._fresh_from = tasks.get_task_init_states(number), fresh_from
        super().__init__(tasks.get_task_bddl_file_path(number), **settings)

    def _make(self, **settings: Any) -> Any:
        from libero.libero.envs import OffScreenRenderEnv

        self._control = OffScreenRenderEnv(bddl_file_name=self._task, ignore_done=True, **settings)
        return self._control.env

    def _begin(self, seed: int | None) -> dict[str, Any]:
        self._control.reset()
        if seed is not None and seed < self._fresh_from:
            self._control.set_init_state(self._states[seed % len(self._states)])
        return [self._env.step(_STILL)[0] for _ in range(_SETTLING_STEPS)][-1]

    def _numbers(self, observation: dict[str, Any]) -> dict[str, np.ndarray]:
        turn = quat2axisangle(observation["robot0_eef_quat"].copy())
        return {**super()._numbers(observation), "robot0_eef_axis_angle": turn}


gymnasium.register("Libero", Libero)  # type: ignore[arg-type]
