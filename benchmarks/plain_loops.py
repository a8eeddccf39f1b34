"""A benchmark's own plain loop, which draws every step. It runs in the benchmark's Python.

    python benchmarks/plain_loops.py libero:object-0 SEED scripted|STEPS OUT.npz

Nothing here comes from Rollyard. `presets.py` starts it, and compares.
"""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

_STEP = 0.05  # m, that a move of 1 asks of a Panda


class Robosuite:
    """Set up as the `env_args` of robomimic's data sets say."""

    def __init__(self, task: str, seed: int) -> None:
        import robosuite

        self.arms = ["robot0", "robot1"][: 2 if task == "TwoArmTransport" else 1]
        self.cameras = {
            "ToolHang": ["sideview"],
            "TwoArmTransport": ["shouldercamera0", "shouldercamera1"],
        }.get(task, ["agentview"]) + [f"{arm}_eye_in_hand" for arm in self.arms]
        controller = robosuite.load_composite_controller_config(robot="Panda")
        controller["body_parts"]["right"]["input_ref_frame"] = "world"
        size = 240 if task == "ToolHang" else 84
        self.env = robosuite.make(
            task,
            robots=["Panda"] * len(self.arms),
            controller_configs=controller,
            lite_physics=False,
            camera_names=self.cameras,
            camera_heights=size,
            camera_widths=size,
            renderer="mujoco",
        )
        np.random.seed(seed)  # noqa: NPY002
        self.now, self.size = self.env.reset(), 7 * len(self.arms)

    def step(self, action: np.ndarray) -> bool:
        self.now = self.env.step(action)[0]
        return self.env._check_success()

    def seen(self) -> tuple[np.ndarray, list[np.ndarray]]:
        keys = [f"{arm}_{x}" for arm in self.arms for x in ("eef_pos", "eef_quat", "gripper_qpos")]
        state = np.concatenate([self.now[key] for key in keys])
        return state, [self.now[f"{name}_image"][::-1] for name in self.cameras]

    def noise(self, random: np.random.Generator) -> np.ndarray:
        return random.uniform(-1, 1, self.size)

    def script(self) -> Iterator[np.ndarray]:
        yield from self._fetch(self.now["cube_pos"], 0.1)

    def _fetch(self, place: np.ndarray, height: float) -> Iterator[np.ndarray]:
        yield from self._go(np.add(place, [0, 0, 0.07]), -1, 18)
        yield from self._go(place, -1, 12)
        yield from self._go(place, 1, 8)
        yield from self._go(np.add(place, [0, 0, height]), 1, 20)

    def _go(self, goal: np.ndarray, grip: float, steps: int) -> Iterator[np.ndarray]:
        for _ in range(steps):
            move = 1.5 * (goal - self.now["robot0_eef_pos"]) / _STEP
            yield np.array([*move.clip(-1, 1), 0, 0, 0, grip])


class Libero(Robosuite):
    """Begun and read as openpi's and OpenVLA's evaluations do."""

    def __init__(self, task: str, seed: int) -> None:
        from libero.libero.benchmark import get_benchmark
        from libero.libero.envs import OffScreenRenderEnv

        name, number = task.split("-")
        suite, self.size = get_benchmark(f"libero_{name}")(), 7
        self.instruction = suite.get_task(int(number)).language
        file = suite.get_task_bddl_file_path(int(number))
        self.env = OffScreenRenderEnv(bddl_file_name=file, camera_heights=256, camera_widths=256)
        self.env.seed(seed)
        self.env.reset()
        self.env.set_init_state(suite.get_task_init_states(int(number))[seed])
        for _ in range(10):
            self.step(np.array([0.0] * 6 + [-1.0]))

    def step(self, action: np.ndarray) -> bool:
        self.now, _, done, _ = self.env.step(action.tolist())
        return done

    def seen(self) -> tuple[np.ndarray, list[np.ndarray]]:
        *axis, cosine = self.now["robot0_eef_quat"]
        turn = np.array(axis) * 2 * np.arccos(cosine) / np.sqrt(1 - cosine**2)
        state = np.concatenate([self.now["robot0_eef_pos"], turn, self.now["robot0_gripper_qpos"]])
        return state, [
            self.now[f"{x}_image"][::-1, ::-1] for x in ("agentview", "robot0_eye_in_hand")
        ]

    def script(self) -> Iterator[np.ndarray]:
        over = np.add(self.now["basket_1_pos"], [0, 0, 0.2])
        yield from self._fetch(np.add(self.now["alphabet_soup_1_pos"], [0, 0, 0.015]), 0.22)
        yield from self._go(over, 1, 35)
        yield from self._go(over, -1, 20)


class Aloha:
    def __init__(self, task: str, seed: int) -> None:
        import gymnasium

        name = f"gym_aloha:gym_aloha/Aloha{task.title().replace('_', '')}-v0"
        self.env: Any = gymnasium.make(name, obs_type="pixels_agent_pos", disable_env_checker=True)
        self.now = self.env.reset(seed=seed)[0]
        self._start = self.now["agent_pos"].copy()

    def step(self, action: np.ndarray) -> bool:
        self.now, *_, info = self.env.step(action)
        return info["is_success"]

    def seen(self) -> tuple[np.ndarray, list[np.ndarray]]:
        return self.now["agent_pos"], [self.now["pixels"]["top"]]

    def noise(self, random: np.random.Generator) -> np.ndarray:
        return self._start + random.uniform(-0.3, 0.3, 14)

    def script(self) -> Iterator[np.ndarray]:
        """The benchmark's rule is met once the left hand holds the cube off the table."""
        physics = self.env.unwrapped._env.physics
        cube, last = physics.data.qpos[16:19].copy(), self._start
        for height, opening, steps in ((0.08, 1, 35), (0, 1, 20), (0, 0, 15), (0.1, 0, 15)):
            joints = _left_joints(physics.copy(), np.add(cube, [0, 0, height - 0.03]), last[:6])
            goal = np.concatenate([joints, [opening], self._start[7:]])
            yield from np.linspace(last, goal, steps)
            last = goal


def _left_joints(physics: Any, tips: np.ndarray, near: np.ndarray) -> np.ndarray:
    from scipy.optimize import least_squares

    def error(joints: np.ndarray) -> np.ndarray:
        physics.data.qpos[:6] = joints
        physics.forward()
        hand = physics.data.body("vx300s_left/gripper_link")
        axes = hand.xmat.reshape(3, 3)
        slant = [axes[2, 0] + 0.6, axes[2, 1]]  # it points down and ahead, with level fingers
        return np.concatenate([10 * (hand.xpos + 0.14 * axes[:, 0] - tips), slant, joints[3:4]])

    return least_squares(error, near).x


def main(name: str, seed: str, plan: str, out: str) -> None:
    kind, _, task = name.partition(":")
    loop: Any = {"robosuite": Robosuite, "libero": Libero, "aloha": Aloha}[kind](task, int(seed))
    random = np.random.default_rng(int(seed))
    plans = loop.script() if plan == "scripted" else (loop.noise(random) for _ in range(int(plan)))
    actions, seen, success = [], [loop.seen()], False
    for action in plans:
        success = loop.step(action)
        actions, seen = [*actions, action], [*seen, loop.seen()]
        if success:
            break
    states, pixels = zip(*seen, strict=True)
    words = getattr(loop, "instruction", "")
    np.savez(out, actions=actions, states=states, pixels=pixels, success=success, words=words)


if __name__ == "__main__":
    main(*sys.argv[1:])
