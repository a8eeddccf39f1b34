"""Gymnasium environments as users write them, sound and faulty, and a plain loop to run them."""

import os
import time
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces


def plain_loop(env, policy, seed):
    """Whether it succeeded, its return, and each step's info."""
    observation, _ = env.reset(seed=seed)
    total, infos = 0.0, []
    while True:
        returned = policy.act(observation)
        for action in [returned] if isinstance(returned, dict) else np.atleast_2d(returned):
            observation, reward, terminated, truncated, info = env.step(action)
            total, infos = total + reward, [*infos, info]
            if terminated or truncated:
                return any(x.get("success") or x.get("is_success") for x in infos), total, infos


class Line(gymnasium.Env):
    """A point must pass a goal, and then goes on. Its picture counts the calls of `render`."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 40}
    observation_space = spaces.Box(-9, 9, (2,), np.float64)
    action_space = spaces.Box(-1, 1, (1,))

    def __init__(self, fault=None, key="success", render_mode=None):
        self.fault, self.key, self.render_mode = fault, key, render_mode

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.at, self.goal, self.drawn = 0.0, self.np_random.uniform(0.5, 1.5), 0
        if self.fault == "unseeded":
            self.goal += np.random.default_rng().uniform(0, 1e-6)
        return np.array([self.at, self.goal]), {}

    def step(self, action):
        if self.fault == "raises":
            raise ValueError("the cable snapped")
        if self.fault == "dies":
            os.abort()
        if self.fault == "dies once" and self.at > 0.3 and not Path("died").exists():
            Path("died").touch()
            os.abort()
        if self.fault == "hangs":
            time.sleep(600)
        self.at += float(0.1 * action[0])
        observation = np.array([self.at, self.goal, 0][: 3 if self.fault == "shape" else 2])
        gap = abs(self.goal - self.at)
        return observation, -gap, False, False, {self.key: gap < 0.06}

    def render(self):
        self.drawn += 1
        return np.full((120, 200, 3), self.drawn, np.uint8)

    def expert(self, observation):
        return np.float32([np.clip(10 * (observation[1] - observation[0]), -1, 1)])


class Mixer(gymnasium.Env):
    """Its action is a Dict, and its reward tells the numbers apart."""

    observation_space = spaces.Box(0, 1, (1,))
    action_space = spaces.Dict(wrist=spaces.Box(-9, 9, (2,)), grip=spaces.Box(0, 5, (1,), int))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.np_random.random(1, np.float32), {}

    def step(self, action):
        assert action["grip"].dtype == int
        reward = float(action["wrist"] @ [1, 10] + 100 * action["grip"][0])
        return self.np_random.random(1, np.float32), reward, False, False, {}


gymnasium.register("Line-v0", Line, max_episode_steps=24)
gymnasium.register("Mixer-v0", Mixer, max_episode_steps=3)


class Mixing:
    def act(self, observation):
        return {"wrist": np.float32([observation[0], 2]), "grip": np.array([3])}


class Tiring:
    """Without a `reset` before each rollout, it would never move again."""

    def reset(self):
        self.steps = 0

    def act(self, observation):
        self.steps += 1
        return np.float32([self.steps <= 10])


class TooWide:
    def act(self, observation):
        return np.zeros(2)


class Pushing:
    """Sweeps the pusher through the block that it sees, in chunks."""

    def act(self, observation):
        rows, columns = (np.abs(observation["pixels"] - [143, 163, 184]).sum(2) < 30).nonzero()
        block = np.array([columns.mean(), rows.mean()]) * 512 / 96 if len(rows) else 256
        way = block - observation["agent_pos"]
        return (observation["agent_pos"] + np.outer([0.2, 0.4, 0.6, 0.8], way)).clip(0, 512)


class Chunks:
    """Moves in chunks of 6, and insists on a picture."""

    def decide(self, requests):
        import rollyard  # an environment's process has no need of it

        assert all(each.observation.views for each in requests)
        plans = (np.ones((6, x.embodiment.action_size)) for x in requests)
        return [
            rollyard.Decision(rollyard.Status.EXECUTE, rollyard.Plan.of_actions(x)) for x in plans
        ]


class Unprivileged(Chunks):
    def decide(self, requests):
        assert all(each.observation.native is None for each in requests)
        return super().decide(requests)
