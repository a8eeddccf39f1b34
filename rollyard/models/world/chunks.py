"""The world model's unit of time: four frames, with their actions and states.

Training and rollouts both make their inputs here.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import torch
from torch import Tensor

from rollyard.models.card import Card, normalise, scale_name
from rollyard.models.training.learner import map_arrays
from rollyard.models.world.own_numbers import (
    action_features,
    action_gaps,
    expected_track,
    own_change,
    own_state,
)
from rollyard.models.world.sight import UNCALIBRATED, Sight, sight_of
from rollyard.models.world.state import lag_features, pose_features, state_features
from rollyard.platform.core.embodiment import Camera
from rollyard.platform.core.episode import ArmTrack
from rollyard.platform.records.controls import CONTROL_MEMORY, INTERVAL, control_features

SPAN = CONTROL_MEMORY + INTERVAL  # frames that a chunk's numbers depend on
LEAD_IN = INTERVAL + 1  # frames that a codec is given: the chunk, and the frame before it


@dataclass(frozen=True)
class Chunks:
    """T chunks for each of B examples. The numbers are normalised."""

    video: Tensor  # latents [B, T, V, h, w, C]
    controls: Tensor  # [B, T, INTERVAL, controls]
    setpoint: Tensor  # [B, T, state], at each chunk's end
    lag: Tensor  # [B, T, INTERVAL, lag]
    body: str = ""  # the key of its embodiment
    sight: Sight | None = None  # for a guided model

    def __getitem__(self, chunks: slice) -> Self:
        return map_arrays(self, lambda each: each[:, chunks])

    @property
    def end_state(self) -> Tensor:
        """The set-point and the lag behind it, which together are the measured state."""
        return torch.cat([self.setpoint, self.lag[:, :, -1]], dim=-1)

    @property
    def commands(self) -> Tensor:
        """All that says where the robot is at each chunk's end, short of measuring it there."""
        return torch.cat([self.setpoint, self.controls.mean(dim=2)], dim=-1)

    def holding(self, video: Tensor, lag: Tensor) -> Self:
        return replace(self, video=video, lag=lag)


def raw_numbers(
    measured: ArmTrack, executed: ArmTrack, rows: np.ndarray, card: Card, body: str = ""
) -> dict[str, np.ndarray]:
    """For chunks whose last `SPAN` frames are the tracks' `rows` `[..., SPAN]`, unnormalised."""
    own = rows[..., CONTROL_MEMORY:]
    reached, asked = measured.taken(own.ravel()), executed.taken(own.ravel())
    controls = _controls(executed, rows, card)
    if body:
        starts = rows[..., CONTROL_MEMORY - 1].ravel().repeat(INTERVAL)
        has_servos = any(each.has_servos for each in card.embodiments if each.key == body)
        expected = expected_track(measured.taken(starts), asked, has_servos)
        setpoint, lag = own_state(expected), own_change(reached, expected)
        if card.models.world.action_gap:
            gaps = action_gaps(asked, expected)
            controls = np.concatenate([controls, gaps.reshape(*own.shape, gaps.shape[1])], axis=-1)
    else:
        setpoint, lag = state_features(asked), lag_features(reached, asked)
    return {
        "controls": controls,
        "setpoint": setpoint.reshape(*own.shape, -1)[..., -1, :],
        "lag": lag.reshape(*own.shape, -1),
    }


def without_video(
    tracks: Sequence[ArmTrack],
    rows: np.ndarray,
    cameras: Sequence[Sequence[Camera]],
    card: Card,
    body: str,
) -> Chunks:
    """From the measured and the executed track, and each example's cameras."""
    measured, executed = tracks
    controls, setpoint, lag = (
        torch.from_numpy(normalise(values, card.scales[scale_name(body, name)]))
        for name, values in raw_numbers(measured, executed, rows, card, body).items()
    )
    sight = None
    if card.models.world.guided:
        own = rows[..., CONTROL_MEMORY:]
        if card.models.world.views == "tiling":  # one wide picture is no camera's
            cameras = [[UNCALIBRATED]] * len(cameras)
        still = np.broadcast_to((0.0, 0, 0, 1, 0, 0, 0), (*own.shape, 7))
        sight = sight_of(cameras, executed.tcp[own, 0] if executed.tcp.size else still)
    return Chunks(torch.empty(*rows.shape[:2], 0), controls, setpoint, lag, body, sight)


def _controls(executed: ArmTrack, rows: np.ndarray, card: Card) -> np.ndarray:
    if executed.vector is not None and executed.vector.size:
        return action_features(executed, rows)
    features = partial(control_features, period=1 / card.data.rate)
    read = features if card.models.world.controls == "velocity" else pose_features
    hands = range(executed.tcp.shape[1])
    controls = [read(executed.tcp[rows, each], executed.gripper[rows, each]) for each in hands]
    return np.concatenate(controls, axis=-1)[..., CONTROL_MEMORY:, :]
