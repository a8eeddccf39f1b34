"""Our client against a foreign server, which the test runs on loopback."""

import time
from dataclasses import replace
from threading import Event

import making
import numpy as np
import pytest
from openpi_server import foreign
from scipy.spatial.transform import Rotation

from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.geometry.pose import angle_between
from rollyard.platform.core.policy import Request
from rollyard.platform.policies.address import Address
from rollyard.platform.policies.openpi import wire
from rollyard.platform.policies.openpi.client import RemotePolicy
from rollyard.platform.policies.openpi.mapping import ForeignMapping
from rollyard.platform.policies.openpi.mapping_config import MappingConfig
from rollyard.platform.robots.kinematics import kinematics_of
from rollyard.platform.robots.rizon import RIZON

(CASE,) = making.cases(1, task=making.PLAIN | {"finger_lengths": [0.11]}, image_size=32)
STILL = {"actions": np.zeros((4, 4))}


def run(infer, actions=None, cases=(CASE,), timeout=120, **settings):
    actions = {"space": "delta", "open": -1, "closed": 1} | (actions or {})
    mapping = ForeignMapping(
        MappingConfig(actions=actions, complete_after=0.4, retries=1, **settings), RIZON
    )
    with foreign(infer) as url:
        return making.served(RemotePolicy(Address(url), mapping, None, timeout), cases, draw=True)


def test_the_observation_has_the_servers_keys_and_units():
    seen = []
    (episode,) = run(
        lambda observation: seen.append(observation) or STILL,
        images={"images > top": "front", "wrist": "wrist"},
        channels_first=True,
        state={"state": ["position", "quaternion_xyzw", "gripper"]},
        prompt="task",
        reset="reset",
    )
    first, (x, y, z, w, *xyz) = seen[0], episode.measured.tcp[0, 0]
    assert (first["task"], [each["reset"] for each in seen]) == (
        CASE.goals[0].instruction,
        [True, False],
    )
    np.testing.assert_array_equal(
        first["images"]["top"][1], episode.views["front"].frames[0, :, :, 1]
    )
    np.testing.assert_allclose(
        first["state"], [x, y, z, *np.sign(xyz[0]) * np.r_[xyz, w], -1], atol=1e-6
    )


def described(space, rotation, start, joints):
    """Rows that raise the TCP by 1 cm and turn it by 0.05 rad about z, twice."""
    own = Rotation.from_quat(start[3:], scalar_first=True)
    turns = Rotation.from_rotvec([(0, 0, 0.05), (0, 0, 0.1)]) * own
    poses = np.hstack(
        [start[:3] + np.outer((1, 2), (0, 0, 0.01)), turns.as_quat(scalar_first=True)]
    )
    if space.startswith("joint"):
        kinematics = kinematics_of("mujoco", CASE.scene.rig.gripper)
        rows = np.array([joints, *(kinematics.inverse(pose, joints) for pose in poses)])
        return poses, rows[1:] if space == "joints" else np.diff(rows, axis=0)

    positions = poses[:, :3]
    if space == "delta":
        positions, turns = [(0, 0, 0.01)] * 2, Rotation.from_rotvec([(0, 0, 0.05)] * 2)
    forms = {
        "yaw": turns.as_euler("xyz")[:, 2:],
        "euler": turns.as_euler("xyz"),
        "rotation_vector": turns.as_rotvec(),
        "quaternion": turns.as_quat(scalar_first=True),
        "quaternion_xyzw": turns.as_quat(),
    }
    return poses, np.hstack([positions, forms[rotation]])


FORMS = ("yaw", "euler", "rotation_vector", "quaternion", "quaternion_xyzw")


@pytest.mark.parametrize(
    ("space", "rotation"),
    [
        *((s, form) for s in ("absolute", "delta") for form in FORMS),
        ("joints", None),
        ("joint_delta", None),
    ],
)
def test_every_action_space_gives_the_same_motion(space, rotation):
    joints = np.array(CASE.scene.start_joints)
    start = kinematics_of("mujoco", CASE.scene.rig.gripper).forward(joints)
    poses, rows = described(space, rotation, start, joints)
    reply = {"actions": np.column_stack([rows, (0, 1.02)])}

    (episode,) = run(lambda _: reply, {"space": space, "rotation": rotation, "spacing": 0.05})
    plan = episode.requested
    np.testing.assert_allclose(plan.tcp[:, 0, :3], poses[:, :3], atol=5e-4)
    assert angle_between(plan.tcp[:, 0], poses).max() < 1e-3
    assert (plan.times.tolist(), plan.gripper[:, 0].tolist()) == ([0.05, 0.1], [0.05, 0])
    assert [(each.status, each.rejection) for each in episode.info.rounds] == [
        ("execute", None),
        ("complete", None),
    ]


@pytest.mark.parametrize(
    ("fault", "outcome", "detail"),
    [
        (lambda: 1 / 0, "crashed", "ZeroDivisionError"),
        (lambda: {"actions": np.full((4, 4), np.nan)}, "malformed", "NaN"),
        (lambda: {"actions": np.zeros((4, 32))}, "malformed", "[H, 4], not [4, 32]"),
        (lambda: {"action": 1}, "malformed", "no 'actions'"),
        (lambda: [1], "malformed", "must be a map"),
    ],
)
def test_a_fault_costs_one_rollout(fault, outcome, detail):
    answers = iter([fault])
    cases = making.cases(2, task=making.PLAIN, image_size=32)
    failed, sound = run(lambda _: next(answers, lambda: STILL)(), cases=cases)
    assert (failed.info.outcome, sound.info.outcome) == (outcome, "miss")
    assert detail in failed.conduct.detail


def test_a_reply_that_comes_too_late_is_not_taken_for_the_next():
    given_up = Event()

    def late():
        given_up.wait(120)
        return {"actions": np.full((4, 4), np.nan)}

    answers = iter([lambda: STILL, late])
    cases = making.cases(2, task=making.PLAIN, image_size=32)
    sound, failed = run(
        lambda _: next(answers, lambda: given_up.set() or STILL)(), cases=cases, timeout=2
    )
    assert (failed.info.outcome, sound.info.outcome) == ("hung", "miss")
    assert failed.conduct.detail == "no reply in 2 s"


def test_a_dropped_connection_is_retried_and_a_lasting_outage_stops_the_run():
    answers = iter([None])
    (episode,) = run(lambda _: next(answers, STILL))
    assert (episode.info.outcome, episode.conduct.usage) == ("miss", {"retries": 1})
    with pytest.raises(RollyardError, match=r"Cannot reach ws://127\.0\.0\.1"):
        run(lambda _: None)


def test_a_slow_first_reply_costs_no_rollout_and_one_that_never_comes_stops_the_run():
    delays = iter([1.5])
    (episode,) = run(lambda _: time.sleep(next(delays, 0)) or STILL, timeout=1)
    assert (episode.info.outcome, len(episode.conduct.restarts)) == ("miss", 1)
    with pytest.raises(RollyardError, match="no first reply"):
        run(lambda _: time.sleep(1) or STILL, timeout=0.02)


def test_a_rollout_begins_again_if_a_server_that_remembers_was_cut_off():
    firsts, answers = [], iter([STILL, None])
    (episode,) = run(lambda seen: firsts.append(seen["new"]) or next(answers, STILL), reset="new")
    assert (firsts, episode.info.outcome) == ([True, False, True, False], "miss")


def test_a_digest_in_a_reply_replaces_that_of_the_metadata():
    config = MappingConfig(actions={"space": "delta", "open": -1, "closed": 1})
    request = Request("r", "", 0, making.run(CASE).observation(0), 0)
    with foreign(lambda _: STILL | {"digest": "new"}, {"digest": "old"}) as url:
        policy = RemotePolicy(Address(url), ForeignMapping(config, RIZON), None, 120)
        (reply,) = policy.respond([request])
    assert (policy.fingerprint.unknown, reply.fingerprint.version) == ("", "new")


def test_padding_is_dropped_only_when_the_mapping_says_so():
    rows = np.pad([[0, 0, 0.01, -1]], ((0, 0), (0, 28)), constant_values=np.nan)
    (episode,) = run(lambda _: {"actions": rows}, {"padded": True})
    rise = episode.requested.tcp[0, 0, :3] - episode.measured.tcp[0, 0, :3]
    np.testing.assert_allclose(
        [*rise, episode.requested.gripper[0, 0]], [0, 0, 0.01, 0.1], atol=1e-6
    )


@pytest.mark.parametrize("sign", [1, -1])
def test_a_downward_hand_has_liberos_state_on_both_sides_of_half_a_turn(sign):
    state = {"libero": ["position", "rotation_vector", "fingers"], "other": ["euler", "quaternion"]}
    config = MappingConfig(state=state, actions={"space": "delta", "open": -1, "closed": 1})
    now = making.run(CASE).observation(0)
    for roll in np.pi + np.array([-0.1, -1e-9, 0, 1e-9, 0.1]):
        quaternion = np.array([np.cos(roll / 2), np.sin(roll / 2), 0, 0])
        arm = replace(now.state, tcp=np.r_[0.5, 0, 0.2, sign * quaternion], gripper=0.08)
        request = Request("r", "", 0, replace(now, state=arm), 0)
        sent = ForeignMapping(config, RIZON).request_map(request)
        np.testing.assert_allclose(
            sent["libero"], [0.5, 0, 0.2, roll, 0, 0, 0.04, -0.04], atol=1e-6
        )
        np.testing.assert_allclose(sent["other"], [roll, 0, 0, *quaternion], atol=1e-6)


def test_a_foreign_servers_action_space_is_never_guessed():
    with foreign(None) as url, pytest.raises(RollyardError, match=r"#mapping\.yaml"):
        RemotePolicy(Address(url), None, None, 1)


@pytest.mark.parametrize("dtype", ["O", "c8", "V4"])
def test_unsafe_arrays_are_refused_both_ways(dtype):
    with pytest.raises(ValueError, match="refused"):
        wire.pack({"a": np.zeros(1, dtype)})
    forged = {b"__ndarray__": True, b"data": bytes(8), b"dtype": dtype, b"shape": [1]}
    with pytest.raises(ValueError, match="refused"):
        wire.unpack(wire.pack({"a": forged}))
