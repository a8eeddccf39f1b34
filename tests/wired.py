"""An environment with a hand and a camera, and policies that are wired to it rightly or wrongly.

The policies also run in a Python without Gymnasium or Rollyard.
"""

import os
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np


def expert(observation):
    gap = observation["goal"] - observation["hand"]
    return np.append((gap / 0.05).clip(-1, 1), 1 if np.abs(gap).max() < 0.01 else -1)


class Reacher:
    def __init__(self, scale=1.0, grip=1.0, extra=0, log=None):
        self._factors, self._extra, self._log = [scale] * 3 + [grip], extra, log

    def act(self, observation):
        if self._log:
            with Path(self._log).open("a") as file:
                print(os.getpid(), file=file)
        return np.append(expert(observation) * self._factors, [0] * self._extra)


class Batched:
    def act_batch(self, observations, instructions):
        assert instructions == ["Grasp it."] * len(observations)
        return [*map(expert, observations)]


class Talker:
    """Its chunk's later rows would take it away."""

    def __init__(self, weights, trouble=None):
        self._gain, self._trouble = float(Path(weights).read_text()), trouble

    def reset(self, seed):
        print("seed", seed, "numpy", np.__version__[0], "rollyard" in sys.modules)

    def act(self, observation, instruction):
        print(instruction, observation["eye"].shape)
        if self._trouble == "raises":
            raise KeyError("wrist")
        if self._trouble == "dies":
            os.abort()
        return [self._gain * expert(observation), *[[1, 1, 1, 1]] * 5]


with suppress(ImportError):
    import gymnasium
    from gymnasium import spaces

    class Grasp(gymnasium.Env):
        """Its picture is bright in the corner that it calls top left, and counts the drawings."""

        metadata = {"render_modes": [], "render_fps": 20}
        action_space = spaces.Box(-1, 1, (4,))
        observation_space = spaces.Dict(
            {
                **dict.fromkeys(("hand", "goal"), spaces.Box(-9, 9, (3,), float)),
                "opening": spaces.Box(0, 1, (1,), float),
                "eye": spaces.Box(0, 255, (48, 64, 3), np.uint8),
            }
        )

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            self.hand, self.goal = np.zeros(3), self.np_random.uniform(0.4, 0.9, 3)
            self.opening, self.drawn = 1.0, 0
            return self._observation(), {}

        def step(self, action):
            self.hand = self.hand + 0.05 * action[:3].clip(-1, 1)
            self.opening = float(np.clip(self.opening - 0.3 * action[3], 0, 1))
            held = np.abs(self.goal - self.hand).max() < 0.01 and not self.opening
            return self._observation(), float(os.getpid()), held, False, {"success": held}

        def with_images(self, observation):
            self.drawn += 1
            eye = np.full((48, 64, 3), self.drawn, np.uint8)
            eye[:8, :8] = 255
            return {**observation, "eye": eye}

        def expert(self, observation):
            return expert(observation)

        def _observation(self):
            return {"hand": self.hand, "goal": self.goal, "opening": np.array([self.opening])}

    gymnasium.register("Grasp-v0", Grasp, max_episode_steps=40)

GRASP = {
    "instruction": "Grasp it.",
    "state": [
        {"name": "hand", "key": "hand", "size": 3, "kind": "tcp_pose"},
        {"name": "opening", "key": "opening", "kind": "gripper"},
    ],
    "action": [
        {"name": "move", "size": 3, "kind": "tcp_delta"},
        {"name": "grip", "kind": "gripper", "meaning": "absolute"},
    ],
}
