"""A robot of your own, and a world for it: two planar arms, drawn with NumPy. From this folder:

rollyard check own_robot:Reach
rollyard collect --env own_robot:Reach --episodes 20 --out out/reach
"""

from types import SimpleNamespace

import numpy as np

import rollyard as ry

HEIGHT, WIDTH, PIXEL = 48, 80, 0.02  # a pixel's side is in m
SHOULDERS, LINK = np.array([0.45, 1.15]) + 0.06j, 0.38  # a point of the plane is x + iy
TURN, NEAR = 0.06, 0.04  # the most that a joint turns in a step (rad); from a hand to its dot (m)
COLOURS = ((220, 40, 40), (40, 90, 230))

JOINTS = {"size": 2, "kind": "joint", "unit": "rad"}  # a shoulder and an elbow
TURNS = JOINTS | {"meaning": "delta", "low": (-TURN, -TURN), "high": (TURN, TURN)}
TWO_ARMS = ry.Embodiment(
    name="two_planar_arms",
    state=[ry.Channel(name=f"{arm}_joints", arm=arm, **JOINTS) for arm in ("left", "right")],
    action=[ry.Channel(name=f"{arm}_turns", arm=arm, **TURNS) for arm in ("left", "right")],
    cameras=[ry.View(name="top", height=HEIGHT, width=WIDTH)],
    rate=20,
)


def along(joints, length=2.0):
    """The point of each arm that is `length` links from its shoulder."""
    upper, fore = LINK * np.exp(1j * joints.reshape(2, 2).cumsum(axis=1)).T
    return SHOULDERS + min(length, 1) * upper + max(length - 1, 0) * fore


def picture(joints, goal):
    rows, columns = np.mgrid[:HEIGHT, :WIDTH]
    plane = PIXEL * (columns + 1j * (HEIGHT - 1 - rows))
    image = np.full((HEIGHT, WIDTH, 3), 235, np.uint8)
    arms = np.array([along(joints, length) for length in np.linspace(0, 2, 24)])
    for arm, colour in enumerate(COLOURS):
        image[abs(plane - along(goal)[arm]) < 0.06] = colour
        image[abs(plane[..., None] - arms[:, arm]).min(axis=-1) < 0.025] = np.divide(colour, 2)
    return image


class Reach(ry.World):
    embodiment = TWO_ARMS
    instruction = "Put each hand on the dot of its own colour."
    rule = "Both hands are within 4 cm of their dots at once."
    time_limit = 3.0

    def __init__(self):
        self.slots = {}

    def reset(self, cases):
        for slot, case in cases.items():
            random = np.random.default_rng(case.seed)  # the only source of chance
            goal = random.uniform((1.7, -1.6, 0.6, 0.5), (2.5, -0.5, 1.4, 1.6))
            joints = np.array([2.6, -2.2, 0.5, 2.2])
            self.slots[slot] = SimpleNamespace(id=case.id, joints=joints, goal=goal, gaps=[])
        return {slot: self.observe(self.slots[slot], np.zeros(4)) for slot in cases}

    def step(self, motions):
        seen = {slot: [] for slot in motions}
        for slot, commands in motions.items():
            for command in commands:
                self.slots[slot].joints += command.vector.clip(-TURN, TURN)
                seen[slot].append(self.observe(self.slots[slot], command.vector))
                if seen[slot][-1].ended:
                    break
        return seen

    def score(self, slots):
        return {slot: self.verdict(np.array(self.slots.pop(slot).gaps)) for slot in slots}

    def teach(self, request):
        now = next(each for each in self.slots.values() if each.id == request.rollout)
        path = [now.joints + (now.goal - now.joints).clip(-TURN * n, TURN * n) for n in range(5)]
        return ry.Decision(ry.Status.EXECUTE, ry.Plan.of_actions(np.diff(path, axis=0)))

    def observe(self, now, action):
        time = len(now.gaps) / TWO_ARMS.rate
        now.gaps.append(abs(along(now.joints) - along(now.goal)).max())
        views = {"top": picture(now.joints, now.goal)}
        state, commanded = ry.ArmState.of_vector(now.joints), ry.ArmState.of_vector(action)
        return ry.Observation(time, views, state, commanded, ended=now.gaps[-1] < NEAR)

    def verdict(self, gaps):
        progress = ((gaps[0] - gaps) / (gaps[0] - NEAR)).clip(0, 1)
        return ry.Verdict("success" if gaps[-1] < NEAR else "failed", progress=progress)
