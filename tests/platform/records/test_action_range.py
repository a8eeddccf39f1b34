from dataclasses import replace

import making
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import rollyard
from rollyard.platform.records.action_range import Span, beyond, spans_of, widest


def ends(episode):
    return {each.name: (each.low, each.high) for each in spans_of(episode)}


def test_a_hands_range_is_that_of_its_commands():
    episode = making.run(making.cases(1, task=making.PLAIN)[0])
    times = episode.times[:, None]
    turns = Rotation.from_rotvec(times * (0, 0, 0.5)) * Rotation.from_rotvec((np.pi - 0.2, 0, 0))
    poses = np.hstack([(0.4, 0, 0.2) + times * (0.03, 0.04, 0), turns.as_quat(scalar_first=True)])
    found = ends(replace(episode, executed=replace(episode.executed, tcp=poses[:, None])))
    assert found["the hand's speed"] == pytest.approx((0, 0.05))
    assert found["the hand's rate of turn"] == pytest.approx((0, 0.5))
    assert found["the hand's tilt"] == pytest.approx((0.2, 0.2))
    assert found["the hand's y"] == pytest.approx((0, 0.04 * episode.times[-1]))


def test_any_other_robot_has_a_range_for_each_number(tmp_path):
    with rollyard.EpisodeWriter(tmp_path, fps=10, source="toy", action=["push"]) as writer:
        video = {"top": np.zeros((4, 16, 16, 3), np.uint8)}
        writer.add("a", {"push": [(1, -5), (3, -7), (2, -6), (2, -6)]}, video)
    assert [*ends(rollyard.EpisodeStore(tmp_path)[0]).values()] == [(1, 3), (-7, -5)]


def test_a_span_is_beyond_only_its_own_robots_range_and_margin():
    def span(low, high, robot=""):
        return Span(robot=robot, name="x", low=low, high=high)

    known = widest([span(0, 0.4), span(0.6, 1), span(-9, 9, "other")])
    found = [beyond([span(*each)], known) for each in ((-0.04, 1.04), (-0.06, 0), (1, 1.06))]
    assert found == [[], ["x"], ["x"]] and not beyond([span(-99, 99, "unknown")], known)
