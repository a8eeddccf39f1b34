"""Control steps a second: our collector, robosuite's Lift, and the bare limit of our scenes.

Each has one process, two views of one size at 10 Hz, and software rendering. A shared machine's
speed drifts, so they take turns, and each ratio is taken within a round.
"""

import argparse
import gc
import json
import multiprocessing
import os
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import rollyard
from rollyard.actors.session import ray_session
from rollyard.platform.scenes.physics import TIMESTEP

EPISODE_STEPS = 60  # about as long as one of ours


def robosuite_lift(episodes: int, folder: Path, size: int) -> float:
    """With its resets, and with the frames written uncompressed, which is the quickest way."""
    os.environ["MUJOCO_GL"] = "osmesa"
    import robosuite

    gc.disable()  # collecting the GL context of an earlier reset would end robosuite's drawing
    views = ["agentview", "robot0_eye_in_hand"]
    env = robosuite.make(
        "Lift",
        robots="Panda",
        has_renderer=False,
        camera_names=views,
        camera_heights=size,
        camera_widths=size,
        control_freq=10,
    )
    random = np.random.default_rng(0)
    env.step(np.zeros(7))

    began = time.perf_counter()
    for episode in range(episodes):
        env.reset()
        steps = [env.step(random.uniform(-0.2, 0.2, 7))[0] for _ in range(EPISODE_STEPS)]
        np.save(folder / f"lift{episode}", [[s[f"{view}_image"] for view in views] for s in steps])
    return episodes * EPISODE_STEPS / (time.perf_counter() - began)


def collector(config: rollyard.CollectConfig, **changes: object) -> float:
    """The whole `collect` on a running Ray: actor start-up, resets, teacher, Sys0 and writing."""
    result = rollyard.collect(config.model_copy(update=changes))
    return result.frames / result.seconds


def bare_limit(episodes: int, store: Path) -> float:
    """The collected scenes under their stored controls: `mj_step` and drawing, and nothing else."""
    import mujoco

    from rollyard.platform.scenes.objects.catalogue import Catalogue

    pass
    from rollyard.platform.worlds.mujoco.renderer import renderer_of
    from rollyard.platform.worlds.mujoco.simulation import Simulation

    renderer, stored, steps, seconds = renderer_of("osmesa"), rollyard.EpisodeStore(store), 0, 0.0
    for index in range(episodes):
        episode = stored.load(index, images=False)
        simulation, controls = Simulation(episode.info.case, Catalogue()), []
        for state in episode.truth.integration_state:
            simulation.show(state)
            controls.append(simulation.data.ctrl.copy())
        renderer.views(simulation)

        for state, control in zip(episode.truth.integration_state, controls[1:], strict=False):
            simulation.show(state)
            simulation.data.ctrl[:] = control
            began = time.perf_counter()
            mujoco.mj_step(
                simulation.model, simulation.data, round(simulation.case.period / TIMESTEP)
            )
            renderer.views(simulation)
            steps, seconds = steps + 1, seconds + time.perf_counter() - began
    return steps / seconds


def alone(measure: Callable[..., float], *arguments: object) -> float:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(measure, *arguments).result()


def one_round(options: argparse.Namespace) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        settings = {name: getattr(options, name) for name in ("episodes", "preset", "image_size")}
        config = rollyard.CollectConfig(out=folder / "warm-up", **settings)
        lift = alone(robosuite_lift, options.lift_episodes, folder, config.image_size)
        with ray_session(None):
            collector(config, episodes=1)
            one, two = (collector(config, out=folder / f"{n}", workers=n) for n in (1, 2))
        bare = alone(bare_limit, min(options.episodes, 64), folder / "1")

    return {
        "robosuite_lift": lift,
        "one_worker": one,
        "two_workers": two,
        "bare_limit": bare,
        "times_robosuite": one / lift,
        "share_of_bare_limit": one / bare,
        "two_workers_over_one": two / one,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--episodes", type=int, default=512)
    parser.add_argument("--lift-episodes", type=int, default=3)
    parser.add_argument("--preset", default="plain", help="of collect")
    parser.add_argument("--image-size", type=int, default=96)
    options = parser.parse_args()

    rounds = [one_round(options) for _ in range(options.rounds)]
    figures = {name: [round(each[name], 2) for each in rounds] for name in rounds[0]}
    medians = {name: np.median(values) for name, values in figures.items()}
    print(json.dumps({"medians": medians, "rounds": figures}))


if __name__ == "__main__":
    main()
