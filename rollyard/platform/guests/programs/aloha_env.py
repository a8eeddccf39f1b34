"""gym-aloha, which draws only the camera that it shows, and only when that is wanted."""

from __future__ import annotations

from typing import Any

import gymnasium
import numpy as np
from gym_aloha.env import AlohaEnv


class Aloha(AlohaEnv):
    def __init__(self, task: str, height: int, width: int) -> None:
        super().__init__(
            task, "pixels_agent_pos", observation_width=width, observation_height=height
        )
        own = self._env.task
        own.get_observation = lambda physics: {"qpos": own.get_qpos(physics)}

        # Its own space says -1 to 1, and its joints start beyond that. A hand has two motors.
        motors = self._env.physics.model.actuator_ctrlrange.astype(np.float32)
        ends = np.vstack([motors[:6], [0, 1], motors[8:14], [0, 1]]).astype(np.float32)
        self.action_space = gymnasium.spaces.Box(*ends.T)

    def _format_raw_obs(self, raw_obs: Any) -> dict[str, Any]:
        return {"agent_pos": raw_obs["qpos"]}

    def with_images(self, observation: dict[str, Any]) -> dict[str, Any]:
        return {**observation, "pixels": {"top": self._render()}}


gymnasium.register("Aloha", Aloha)  # type: ignore[arg-type]
