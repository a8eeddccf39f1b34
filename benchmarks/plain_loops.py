"""A benchmark's own plain loop, which draws every step. It runs in the benchmark's Python.

    python benchmarks/plain_loops.py libero:object-0 SEED scripted|STEPS|circling:STEPS OUT.npz

Nothing here comes from Rollyard. `presets.py` starts it, and compares.
"""

import sys
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

CHUNK = 10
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


class MetaWorld:
    """`task` may go on with a suite, a size and cameras, after commas."""

    def __init__(self, task: str, seed: int) -> None:
        import metaworld
        from metaworld.policies import ENV_POLICY_MAP

        task, suite, size, *self.cameras = (
            task.split(",") if "," in task else (task, "", 96, "corner2")
        )
        made = getattr(metaworld, suite)(0) if suite else metaworld.MT1(task, 0)
        self.env = made.train_classes[task](
            render_mode="rgb_array", width=int(size), height=int(size)
        )
        self.env.set_task([each for each in made.train_tasks if each.env_name == task][seed])
        self.now, self.expert = self.env.reset()[0], ENV_POLICY_MAP[task]()

    def step(self, action: np.ndarray) -> bool:
        self.now, *_, info = self.env.step(action)
        return bool(info["success"])

    def seen(self) -> tuple[np.ndarray, list[np.ndarray]]:
        pictures = []
        for name in self.cameras:
            self.env.mujoco_renderer.camera_id = self.env.model.camera(name).id
            pictures.append(self.env.render())
        return self.now[:4], pictures

    def noise(self, random: np.random.Generator) -> np.ndarray:
        return random.uniform(-1, 1, 4)

    def script(self) -> Iterator[np.ndarray]:
        for _ in range(500):
            yield self.expert.get_action(self.now.copy()).clip(-1, 1)


class PushT:
    def __init__(self, task: str, seed: int) -> None:
        import gymnasium

        self.env: Any = gymnasium.make("gym_pusht:gym_pusht/PushT-v0", obs_type="pixels_agent_pos")
        self.now = self.env.reset(seed=seed)[0]
        self._scratch: Any = gymnasium.make("gym_pusht/PushT-v0").unwrapped
        self._scratch.reset(seed=0)

    def step(self, action: np.ndarray) -> bool:
        self.now, *_, info = self.env.step(action)
        return info["is_success"]

    def seen(self) -> tuple[np.ndarray, list[np.ndarray]]:
        return self.now["agent_pos"], [self.now["pixels"]]

    def noise(self, random: np.random.Generator) -> np.ndarray:
        return random.uniform(50, 450, 2)

    def script(self) -> Iterator[np.ndarray]:
        """Each push is the best of many that are tried in a copy of the physics."""
        random, env = np.random.default_rng(0), self.env.unwrapped
        for _ in range(37):
            length = np.clip(_tried(env, self._scratch, np.empty((0, 2))), 4, 90)
            pushes = [self._push(random, length) for _ in range(400)]
            yield from min(pushes, key=lambda push: _tried(env, self._scratch, push))

    def _push(self, random: np.random.Generator, length: float) -> np.ndarray:
        """Round the block, and then at some point of its outline."""
        block, here = self.env.unwrapped.block, self.now["agent_pos"]
        corners = [block.local_to_world(x) for each in block.shapes for x in each.get_vertices()]
        side = random.integers(8)
        one, other = np.array(corners[side]), np.array(corners[side // 4 * 4 + (side + 1) % 4])
        point, along = (
            one + random.random() * (other - one),
            (other - one) / np.hypot(*(other - one)),
        )
        outward, middle = np.array([along[1], -along[0]]), np.mean(corners, axis=0)
        start, end = (np.arctan2(*(each - middle)[::-1]) for each in (here, point + 50 * outward))
        turns = start + ((end - start + np.pi) % (2 * np.pi) - np.pi) * np.linspace(0, 1, 4)
        around = middle + 125 * np.column_stack([np.cos(turns), np.sin(turns)])
        depths = np.array([30, 18, *[15 - length * random.random()] * 2])
        return np.vstack([around, point + depths[:, None] * outward]).clip(5, 507)


def _tried(env: Any, scratch: Any, actions: np.ndarray) -> float:
    """The mean distance of the block's corners from their goals, after these actions."""
    space, agent, block = scratch.space, scratch.agent, scratch.block
    for ours, theirs in ((agent, env.agent), (block, env.block)):
        for name in ("angle", "position", "velocity", "angular_velocity"):
            setattr(ours, name, getattr(theirs, name))
    for action in actions.repeat(10, axis=0).tolist():
        agent.velocity += (env.k_p * (action - agent.position) - env.k_v * agent.velocity) * env.dt
        space.step(env.dt)
    goal = env.get_goal_pose_body(env.goal_pose)
    corners = [each for shape in env.block.shapes for each in shape.get_vertices()]
    return float(np.mean([abs(block.local_to_world(x) - goal.local_to_world(x)) for x in corners]))


def circling(step: int) -> np.ndarray:
    """A chunk for Meta-World's arm, from this step on."""
    turns = (step + np.arange(CHUNK)) / 15
    return 0.4 * np.column_stack([np.cos(turns), np.sin(turns), 0 * turns, 0 * turns])


def main(name: str, seed: str, plan: str, out: str) -> None:
    kind, _, task = name.partition(":")
    loops = {each.__name__.lower(): each for each in (Robosuite, Libero, Aloha, MetaWorld, PushT)}
    loop: Any = loops[kind](task, int(seed))
    random, (how, _, steps) = np.random.default_rng(int(seed)), plan.rpartition(":")
    if plan == "scripted":
        plans = loop.script()
    else:
        plans = (circling(x)[0] if how else loop.noise(random) for x in range(int(steps)))
    actions, seen, success, began = [], [loop.seen()], False, time.perf_counter()
    for action in plans:
        success = loop.step(action)
        actions, seen = [*actions, action], [*seen, loop.seen()]
        if success:
            break
    states, pixels = zip(*seen, strict=True)
    facts = {"words": getattr(loop, "instruction", ""), "seconds": time.perf_counter() - began}
    np.savez(out, actions=actions, states=states, pixels=pixels, success=success, **facts)


if __name__ == "__main__":
    main(*sys.argv[1:])
