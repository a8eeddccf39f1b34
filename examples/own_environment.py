"""A Gymnasium environment of your own, and a policy that acts in it. From this folder:

rollyard evaluate --policy own_environment:Courier --env gym:own_environment:Delivery-v0 --out run
"""

import gymnasium
import numpy as np
from gymnasium import spaces

HEIGHT, WIDTH = 48, 64  # of the picture, and of the floor that it shows
SIZE = np.array([WIDTH, HEIGHT])
SPEED = 3.0  # pixels a step
REACH = 2.5
RED, GREEN, BLUE = range(3)


class Delivery(gymnasium.Env):
    """A blue hand must fetch a red parcel and bring it to a green dock."""

    metadata = {"render_modes": [], "render_fps": 20}
    observation_space = spaces.Dict(
        camera=spaces.Box(0, 255, (HEIGHT, WIDTH, 3), np.uint8),
        hand=spaces.Dict(position=spaces.Box(0, WIDTH, (2,)), holding=spaces.Box(0, 1, (1,))),
    )
    action_space = spaces.Box(-1, 1, (3,))  # a step in x and y, and the grip: above 0 it closes

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[dict, dict]:
        super().reset(seed=seed)
        self.hand, self.parcel, self.dock = self.np_random.uniform(4, SIZE - 4, (3, 2))
        self.holding = False
        return self._observe(), {}

    def step(self, action: np.ndarray) -> tuple[dict, float, bool, bool, dict]:
        self.hand = np.clip(self.hand + SPEED * np.clip(action[:2], -1, 1), 2, SIZE - 3)
        near = self.holding or np.linalg.norm(self.hand - self.parcel) < REACH
        self.holding = bool(near and action[2] > 0)
        if self.holding:
            self.parcel = self.hand

        distance = float(np.linalg.norm(self.parcel - self.dock))
        success = distance < REACH
        info = {"is_success": success, "distance": distance}
        return self._observe(), -distance / WIDTH, success, False, info

    def _observe(self) -> dict:
        picture = np.zeros((HEIGHT, WIDTH, 3), np.uint8)
        for colour, place in ((RED, self.parcel), (GREEN, self.dock), (BLUE, self.hand)):
            x, y = place.round().astype(int)
            picture[y - 2 : y + 3, x - 2 : x + 3, colour] = 255
        hand = {"position": self.hand.astype(np.float32), "holding": np.float32([self.holding])}
        return {"camera": picture, "hand": hand}


gymnasium.register("Delivery-v0", Delivery, max_episode_steps=20)


class Courier:
    """Finds the parcel and the dock in the picture. On a long way, it runs out of time."""

    def act(self, observation: dict) -> np.ndarray:
        hand = observation["hand"]
        holding = hand["holding"][0] > 0
        rows, columns = observation["camera"][..., GREEN if holding else RED].nonzero()
        way = np.array([columns.mean(), rows.mean()]) - hand["position"]

        closes = holding or np.abs(way).max() <= SPEED
        return np.array([*np.clip(way / SPEED, -1, 1), 1 if closes else -1], np.float32)
