"""Makes failure number i from imported demonstrations, in their own robosuite task."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache

import mujoco
import numpy as np

from rollyard.platform.core.episode import Episode, Perturbation
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.failures.staged.replayer import Replayer, StagedJob
from rollyard.platform.failures.staged.source import Replay, Source
from rollyard.platform.formats.importing.assembly import (
    camera_keys,
    with_other_data,
)
from rollyard.platform.rollout.diagnosis.labels import departure, with_failure
from rollyard.platform.tasks.pick.failures.demonstration import Demonstration, DemoReplay
from rollyard.platform.tasks.pick.failures.robosuite_task import RobosuiteTask

_MAX_GEOMS = 10_000


class DemoReplayJob(StagedJob):
    def start(self) -> "DemoReplayer":
        return DemoReplayer(self)


class DemoReplayer(Replayer):
    def __init__(self, job: StagedJob) -> None:
        super().__init__(job)
        self._task, self._unfit = cache(RobosuiteTask), dict[int, str]()

    def _source(self, index: int, family: str, random: np.random.Generator) -> Source | None:
        if index in self._unfit:
            return None
        episode = self._episodes.load(index, False)
        name = f"{episode.info.name} of {episode.info.credit}"
        try:
            source = Demonstration(episode, self._task_of(episode), self._config.threshold)
        except RollyardError as error:
            raise RollyardError(f"Cannot replay {name}: {error}") from None

        if not source.unfit:
            return source
        self._unfit[index] = source.unfit
        if len(self._unfit) == len(self._job.indexes):
            raise RollyardError(
                f"No demonstration can be replayed. In {name}, {source.unfit}. Give ones that "
                "succeed with one grasp."
            )
        return None

    def _draw(self, source: Source, replay: Replay, name: str, change: Perturbation) -> Episode:
        assert isinstance(source, Demonstration) and isinstance(replay, DemoReplay)
        original, keys = source.original, camera_keys(source.original)
        sizes = {keys[view]: each.frames.shape[1:] for view, each in original.views.items()}
        films = _film(self._task_of(original), replay.truth.integration_state, sizes)
        episode = with_other_data(original, replay.columns, films)
        told = {"id": name, "origin": "replayed", "outcome": replay.outcome, "perturbation": change}
        episode = replace(episode, info=original.info.model_copy(update=told))
        if not episode.info.failed:
            return episode
        return with_failure(episode, departure(episode, original, change.start_frame))

    def _task_of(self, episode: Episode) -> RobosuiteTask:
        return self._task(episode.attachments["env_args"])


def _film(
    task: RobosuiteTask, states: np.ndarray, sizes: Mapping[str, tuple[int, ...]]
) -> dict[str, np.ndarray]:
    """As robosuite draws it, in the GL context of this process's renderer."""
    if not sizes:
        return {}
    model, cameras = task.model, {key: _camera(task.model, key) for key in sizes}
    model.vis.global_.offheight, model.vis.global_.offwidth, _ = np.max([*sizes.values()], axis=0)
    scene, options = mujoco.MjvScene(model, _MAX_GEOMS), mujoco.MjvOption()
    options.geomgroup[0] = 0  # the collision shapes

    films = {key: np.empty((len(states), *size), np.uint8) for key, size in sizes.items()}
    context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_50)
    try:
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, context)
        for row, state in enumerate(states):
            task.show(state)
            for key, (height, width, _) in sizes.items():
                area, every = mujoco.MjrRect(0, 0, width, height), mujoco.mjtCatBit.mjCAT_ALL
                mujoco.mjv_updateScene(model, task.data, options, None, cameras[key], every, scene)
                mujoco.mjr_render(area, scene, context)
                mujoco.mjr_readPixels(films[key][row], None, area, context)
    finally:
        context.free()
    return {key: each[:, ::-1] for key, each in films.items()}


def _camera(model: mujoco.MjModel, key: str) -> mujoco.MjvCamera:
    camera, name = mujoco.MjvCamera(), key.removeprefix("obs/").removesuffix("_image")
    camera.type = mujoco.mjtCamera.mjCAMERA_FIXED
    camera.fixedcamid = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_CAMERA, name)
    if camera.fixedcamid < 0:
        raise RollyardError(
            f"The demonstrations' scene has no camera '{name}' to draw {key} with. Import them "
            "with a mapping whose `cameras` leave it out."
        )
    return camera
