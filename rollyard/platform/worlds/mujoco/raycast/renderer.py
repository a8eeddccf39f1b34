"""Notes each frame's poses, and draws all that it has noted once anyone looks at a view."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

import mujoco
import numpy as np
import warp as wp

from rollyard.platform.worlds.mujoco.filming import Renderer, Views, portrait_camera
from rollyard.platform.worlds.mujoco.raycast.shading import draw
from rollyard.platform.worlds.mujoco.raycast.stage import Stage, looking_along
from rollyard.platform.worlds.mujoco.raycast.tables import Batch, Eye, Geom, Light
from rollyard.platform.worlds.mujoco.raycast.tracing import BANDS, WORD, mark_bands
from rollyard.platform.worlds.mujoco.simulation import Simulation

_MOST_PIXELS = 1 << 25  # that wait to be drawn


@dataclass
class _Frame:
    positions: np.ndarray  # of every geom
    turns: np.ndarray
    eye_positions: np.ndarray  # of each camera
    eye_turns: np.ndarray
    pixels: np.ndarray | None = None  # [cameras, size, size, 3]


@dataclass
class _Reel:
    """The frames of one scene that wait to be drawn."""

    stage: Stage
    size: int
    cameras: list[int]  # the rows of a frame's eyes
    slopes: np.ndarray  # of each
    frames: list[_Frame] = field(default_factory=list)


class _LateViews(Mapping[str, np.ndarray]):
    def __init__(
        self, renderer: "WarpRenderer", frame: _Frame, names: list[str], dropped: set[str]
    ) -> None:
        self._renderer, self._frame, self._names, self._dropped = renderer, frame, names, dropped

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self:
            raise KeyError(name)
        if self._frame.pixels is None:
            self._renderer.develop()
        assert self._frame.pixels is not None
        view = self._frame.pixels[self._names.index(name)]
        return np.zeros_like(view) if name in self._dropped else view

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


class WarpRenderer(Renderer):
    """On this process's first GPU, or on its own core if it has none."""

    def __init__(self) -> None:
        super().__init__()
        wp.config.quiet = True
        self._reels: WeakKeyDictionary[Simulation, _Reel] = WeakKeyDictionary()
        self._waiting: list[_Reel] = []
        self._pixels = 0

    @property
    def device(self) -> str:
        return str(wp.get_device().name)

    def film(self, simulation: Simulation, moves: Iterable[object]) -> list[Views]:
        case, frames = simulation.case, list[Views]()
        names = [each.name for each in case.scene.rig.cameras]
        for _ in moves:
            model, data = self._drawn(simulation)
            if simulation not in self._reels:
                cameras = [model.camera(name).id for name in names]
                slopes = np.tan(np.radians(model.cam_fovy[cameras]) / 2)
                size = case.scene.rig.image_size
                self._reels[simulation] = _Reel(Stage(model), size, cameras, slopes)
            mujoco.mj_camlight(model, data)
            poses = (data.geom_xpos, data.geom_xmat, data.cam_xpos, data.cam_xmat)
            self._note(self._reels[simulation], frame := _Frame(*map(np.copy, poses)))
            frames.append(_LateViews(self, frame, names, case.dropped_at(simulation.data.time)))
        return frames

    def portrait(self, simulation: Simulation, index: int) -> np.ndarray:
        model, data = self._drawn(simulation)
        body = simulation.object_bodies[index]
        camera = portrait_camera(model, data, body)
        bearing, rise = np.radians([camera.azimuth, camera.elevation])
        ahead = np.cos(rise) * np.array([np.cos(bearing), np.sin(bearing), np.tan(rise)])
        eye = camera.lookat - camera.distance * ahead
        frame = _Frame(data.geom_xpos, data.geom_xmat, eye[None], looking_along(ahead)[None])

        stage, size = Stage(model, model.geom_bodyid == body), simulation.case.scene.rig.image_size
        _draw([_Reel(stage, size, [0], np.tan(np.radians([model.vis.global_.fovy]) / 2), [frame])])
        assert frame.pixels is not None
        return frame.pixels[0]

    def develop(self) -> None:
        """Draw every frame that waits."""
        for size in {each.size for each in self._waiting}:
            _draw([each for each in self._waiting if each.size == size])
        for reel in self._waiting:
            reel.frames.clear()
        self._waiting, self._pixels = [], 0

    def _note(self, reel: _Reel, frame: _Frame) -> None:
        if not reel.frames:
            self._waiting.append(reel)
        reel.frames.append(frame)
        self._pixels += len(reel.cameras) * reel.size**2
        if self._pixels > _MOST_PIXELS:
            self.develop()


def _draw(reels: Sequence[_Reel]) -> None:
    """Gives every frame its pixels, which do not depend on the rest of the batch."""
    batch, size = _batch_of(reels), reels[0].size
    views = sum(len(each.frames) * len(each.cameras) for each in reels)
    pixels = wp.empty((views, size, size), dtype=wp.vec3ub)
    wp.launch(mark_bands, (len(batch.eyes), WORD * batch.bands.shape[3]), [batch])
    wp.launch(draw, pixels.shape, [batch, pixels])

    left = pixels.numpy()
    for reel in reels:
        for frame in reel.frames:
            frame.pixels, left = left[: len(reel.cameras)], left[len(reel.cameras) :]


def _batch_of(reels: Sequence[_Reel]) -> Any:
    cameras, shadows, positions, turns = [], [], [], []
    geom = light = pose = 0
    shadow = sum(len(each.frames) * len(each.cameras) for each in reels)
    for reel in reels:
        stage, frames = reel.stage, reel.frames
        positions.append(
            np.array([x.positions for x in frames], "f4")[:, stage.shown].reshape(-1, 3)
        )
        turns.append(np.array([x.turns for x in frames], "f4")[:, stage.shown].reshape(-1, 3, 3))

        eyes, lamps = _eyes_of(reel), np.tile(stage.shadows, (len(frames), 1))
        rows = np.arange(len(frames))[:, None]
        for each in (eyes, lamps):
            each["first_geom"], each["first_pose"] = geom, pose + rows * len(stage.geoms)
        eyes["first_light"], eyes["first_shadow"] = light, shadow + rows * len(stage.shadows)
        cameras.append(eyes)
        shadows.append(lamps)
        geom, light = geom + len(stage.geoms), light + len(stage.lights)
        pose, shadow = pose + len(positions[-1]), shadow + lamps.size

    batch = Batch()
    batch.eyes = _joined(cameras + shadows, Eye)
    batch.geoms = _joined([each.stage.geoms for each in reels], Geom)
    batch.lights = _joined([each.stage.lights for each in reels], Light)
    batch.positions = wp.array(np.concatenate(positions), dtype=wp.vec3)
    batch.turns = wp.array(np.concatenate(turns), dtype=wp.mat33)
    words = -(-max(len(each.stage.geoms) for each in reels) // WORD)
    batch.bands = wp.zeros((len(batch.eyes), 2, BANDS, words), dtype=wp.uint32)
    return batch


def _eyes_of(reel: _Reel) -> np.ndarray:
    """`[frames, cameras]`"""
    eyes = np.full((len(reel.frames), len(reel.cameras)), reel.stage.camera)
    eyes["position"] = np.array([x.eye_positions for x in reel.frames])[:, reel.cameras]
    turns = np.array([x.eye_turns for x in reel.frames])[:, reel.cameras]
    eyes["turn"], eyes["slope"] = turns.reshape(*eyes.shape, 3, 3), reel.slopes
    return eyes


def _joined(tables: Sequence[np.ndarray], struct: Any) -> Any:
    # Left to itself, NumPy would close the gaps between a struct's fields.
    return wp.array(np.concatenate(tables, axis=None, dtype=tables[0].dtype), dtype=struct)
