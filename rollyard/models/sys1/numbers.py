"""Exact state and geometry as rows of numbers, one for each slot of the numeric adapter."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.spatial.transform import Rotation

from rollyard.models.card import Card
from rollyard.models.sys1.hand_frame import HandFrame
from rollyard.models.sys1.request import StateBlock, TransitionBlock
from rollyard.platform.core.embodiment import Camera
from rollyard.platform.core.policy import HISTORY
from rollyard.platform.records.record import ObjectTruth

ROW_SIZE = 22
MAX_OBJECTS = 6
PER_METRE = 10  # rows hold decimetres, so that lengths are about as large as angles
BODY, ROUND, CAMERA, OBJECT = range(4)

_MIDDLE = np.array([0.54, 0, 0])  # of the table


def slot_kinds(card: Card) -> list[int]:
    """Under G0 there is no slot that calibration could enter, and likewise for true state."""
    config = card.models.sys1
    cameras = len(card.data.views) * (config.geometry != "G0")
    objects = MAX_OBJECTS * config.privileged
    return [BODY] + [ROUND] * HISTORY + [CAMERA] * cameras + [OBJECT] * objects


def number_rows(
    card: Card,
    state: StateBlock | None,
    delay: float,
    rounds: Sequence[TransitionBlock],
    cameras: Sequence[Camera | None],
    objects: Sequence[ObjectTruth],
) -> tuple[np.ndarray, np.ndarray]:
    """`[S, ROW_SIZE]`, and which slots are filled. Without a body state, none is."""
    kinds = slot_kinds(card)
    rows, filled = np.zeros((len(kinds), ROW_SIZE), np.float32), np.zeros(len(kinds), bool)
    if not state:
        return rows, filled

    hand = HandFrame.at(state.tcp)
    found: dict[int, Sequence[Sequence[float] | None]] = {
        BODY: [[*_body(hand, state, delay), *(hand.tilt * card.tilts)]],
        ROUND: [_round(hand, each, state.timestamp) for each in reversed(rounds)],
    }
    if CAMERA in kinds:
        found[CAMERA] = [_camera(hand, each, state) if each else None for each in cameras]
    if OBJECT in kinds:
        found[OBJECT] = [_object(hand, each) for each in objects]

    for kind, values in found.items():
        for slot, row in enumerate(values, kinds.index(kind)):
            if row:
                rows[slot, : len(row)], filled[slot] = row, True
    return rows, filled


def grasp_features(hand: HandFrame, truth: ObjectTruth) -> list[float]:
    """Where to grasp the object, the doubled turn that it needs, and whether it is held."""
    doubled = 2 * (truth.grasp[3] - hand.yaw)
    place = hand.from_base(truth.grasp[:3]) * PER_METRE
    return [*place.tolist(), math.cos(doubled), math.sin(doubled), truth.held]


def describe_body(row: np.ndarray) -> str:
    """For a backbone's native interface, which takes words alone."""
    x, y, z = row[:3] / PER_METRE + _MIDDLE
    return (
        f"The gripper is at x={x:.3f} y={y:.3f} z={z:.3f} m with yaw "
        f"{math.atan2(row[4], row[3]):.2f} rad. Its opening is {row[5] / PER_METRE:.3f} m, "
        f"and {row[6] / PER_METRE:.3f} m was commanded."
    )


def _body(hand: HandFrame, state: StateBlock, delay: float) -> list[float]:
    place = (hand.origin - _MIDDLE) * PER_METRE
    openings = PER_METRE * state.gripper, PER_METRE * state.commanded_gripper
    return [*place.tolist(), math.cos(hand.yaw), math.sin(hand.yaw), *openings, 5 * delay]


def _round(hand: HandFrame, block: TransitionBlock, now: float) -> list[float]:
    arms = np.array([block.state, block.requested or block.executed, block.executed, block.result])
    arms[:, :3] = hand.from_base(arms[:, :3]) * PER_METRE
    arms[:, 3] = hand.turn_to(arms[:, 3])
    arms[:, 4] *= PER_METRE
    return [*arms.ravel().tolist(), min(now - block.timestamp, 3), block.requested is not None]


def _camera(hand: HandFrame, camera: Camera, state: StateBlock) -> list[float]:
    """Its position and axes in the hand's frame, and the tangent of half its field of view."""
    position = np.array(camera.T_mount_camera[:3])
    axes = Rotation.from_quat(camera.T_mount_camera[3:], scalar_first=True).as_matrix()
    if camera.mount == "tcp":
        R_base_tcp = Rotation.from_quat(state.tcp[3:], scalar_first=True).as_matrix()
        position, axes = hand.origin + R_base_tcp @ position, R_base_tcp @ axes

    place, axes = hand.from_base(position) * PER_METRE, hand.R_base_hand.T @ axes
    return [*place.tolist(), *axes.ravel().tolist(), math.tan(camera.fovy / 2)]


def _object(hand: HandFrame, truth: ObjectTruth) -> list[float]:
    place = hand.from_base(truth.position) * PER_METRE
    sizes = PER_METRE * truth.position[2], PER_METRE * truth.radius
    return [*grasp_features(hand, truth), *place.tolist(), *sizes]
